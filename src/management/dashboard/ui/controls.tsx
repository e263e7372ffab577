import type { ComponentChildren, InputHTMLAttributes, VNode } from "preact";

export function Field({ label, children }: { label: string; children: ComponentChildren }): VNode {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

type CheckProps = Pick<InputHTMLAttributes, "name" | "checked" | "required"> & {
  readonly label: string;
  readonly onChange?: (isChecked: boolean) => void;
};

export function Check({ label, onChange, ...input }: CheckProps): VNode {
  return (
    <label class="check">
      <input
        type="checkbox"
        value="true"
        {...input}
        onChange={(event) => onChange?.(event.currentTarget.checked)}
      />
      {label}
    </label>
  );
}

export interface ValueProps {
  readonly label: string;
  readonly value: string;
  readonly onChange: (value: string) => void;
}

export function TextBox({
  label,
  onChange,
  ...input
}: ValueProps & { name?: string; placeholder?: string; required?: boolean }): VNode {
  return (
    <Field label={label}>
      <input
        {...input}
        autocomplete="off"
        autocapitalize="off"
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </Field>
  );
}

export type Choices = readonly (readonly [value: string, label: string])[];

/** A value that is not among the choices, as from an old link, is added to them, so that no filter is out of sight. */
export function Choice({ label, value, onChange, choices }: ValueProps & { choices: Choices }): VNode {
  const all = choices.some(([known]) => known === value) ? choices : [...choices, [value, value]];
  return (
    <Field label={label}>
      <select value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {all.map(([choice, text]) => (
          <option key={choice} value={choice}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
}

export function nameChoices(any: string, names: readonly string[]): Choices {
  return [["", any], ...names.map((name) => [name, name] as const)];
}
