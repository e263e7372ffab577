import type { VNode } from "preact";
import { useId } from "preact/hooks";
import { Check, Field } from "../ui/controls";

interface TextFieldProps {
  readonly label: string;
  readonly name: string;
  readonly required?: boolean;
  /** Other values are taken too. */
  readonly suggestions?: readonly string[];
}

export function TextField({ label, name, required, suggestions }: TextFieldProps): VNode {
  const listId = useId();
  return (
    <>
      <Field label={required ? label : `${label} (optional)`}>
        <input
          name={name}
          required={required}
          list={suggestions && listId}
          autocomplete="off"
          autocapitalize="off"
        />
      </Field>
      {suggestions && (
        <datalist id={listId}>
          {suggestions.map((value) => (
            <option value={value} />
          ))}
        </datalist>
      )}
    </>
  );
}

export function JsonField({ label }: { label: string }): VNode {
  return (
    <Field label={`${label} (JSON, optional)`}>
      <textarea name="json" rows={5} spellcheck={false} autocapitalize="off" />
    </Field>
  );
}

export function RecursiveField(): VNode {
  return <Check label="Include sub-orchestrations" name="recursive" />;
}

export function ForceField(): VNode {
  return <Check label="Force it, even if it forgets steps taken after the failure" name="force" />;
}
