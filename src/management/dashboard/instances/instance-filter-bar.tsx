import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { Check, Choice, type Choices, Field, nameChoices, TextBox, type ValueProps } from "../ui/controls";
import { FilterBar, type FilterState, PERIODS } from "../ui/filter";
import { describeFilter, filterFrom, type InstanceFilter, isAboutFinish, labelOf } from "./instance-filter";
import { FINISHED, UNFINISHED } from "./status";

const STATUSES: Choices = [
  ...nameChoices("Any status", ["Pending", "Running", "Suspended"]),
  [UNFINISHED.join(), "Unfinished"],
  ...FINISHED.map((status) => [status, status] as const),
];
const TIME_BOUNDS = ["createdTimeFrom", "createdTimeTo", "completedTimeFrom", "completedTimeTo"] as const;
const NO_FILTER = filterFrom(new URLSearchParams());

interface Props {
  readonly filter: FilterState<InstanceFilter>;
  readonly orchestrators: readonly string[];
}

export function InstanceFilterBar({ filter: { typed, change }, orchestrators }: Props): VNode {
  const { instanceIdPrefix, name, runtimeStatus, minutes } = NO_FILTER;
  const further = describeFilter({ ...typed, instanceIdPrefix, name, runtimeStatus, minutes }).length;
  const [isOpen, setOpen] = useState(further > 0);
  const furtherId = useId();
  const bound = (parameter: Exclude<keyof InstanceFilter, "tag" | "minutes">): ValueProps => ({
    label: labelOf(parameter),
    value: typed[parameter],
    onChange: (value: string) => change({ [parameter]: value }),
  });
  return (
    <FilterBar>
      <TextBox {...bound("instanceIdPrefix")} />
      <Choice {...bound("name")} choices={nameChoices("Any orchestrator", orchestrators)} />
      <Choice {...bound("runtimeStatus")} choices={STATUSES} />
      <Choice
        label={isAboutFinish(typed) ? "Finished within" : "Created within"}
        value={typed.minutes}
        choices={PERIODS}
        onChange={(value) => change({ minutes: value })}
      />
      <div class="filter-buttons">
        <button
          type="button"
          aria-expanded={isOpen}
          aria-controls={furtherId}
          onClick={() => setOpen(!isOpen)}
        >
          More filters{further > 0 && ` (${further})`}
        </button>
        <button type="button" class="link" onClick={() => change(NO_FILTER)}>
          Clear
        </button>
      </div>
      <div id={furtherId} class="further-filters" hidden={!isOpen}>
        <TextBox {...bound("errorContains")} />
        <TextBox {...bound("version")} onChange={(version) => change({ version, noVersion: "" })} />
        {[...typed.tag, ...(typed.tag.includes("") ? [] : [""])].map((tag, index, tags) => (
          <TextBox
            label={index === 0 ? "Tag" : "And tag"}
            placeholder="key=value"
            value={tag}
            onChange={(value) => change({ tag: tags.with(index, value) })}
          />
        ))}
        <div class="filter-buttons">
          <Check
            label={labelOf("noVersion")}
            checked={typed.noVersion === "true"}
            onChange={(isOn) => change({ noVersion: isOn ? "true" : "", version: "" })}
          />
          <Check
            label={labelOf("onHold")}
            checked={typed.onHold === "true"}
            onChange={(isOn) => change({ onHold: isOn ? "true" : "" })}
          />
        </div>
        <div class="further-filters">
          {TIME_BOUNDS.map((parameter) => (
            <TimeBox {...bound(parameter)} />
          ))}
        </div>
      </div>
    </FilterBar>
  );
}

/** Shows local time, and gives UTC. */
function TimeBox({ label, value, onChange }: ValueProps): VNode {
  // A year that is half typed does not come back the same from UTC.
  const [typed, setTyped] = useState("");
  function change(local: string): void {
    setTyped(local);
    onChange(toUtc(local));
  }
  return (
    <Field label={label}>
      <input
        type="datetime-local"
        max="9999-12-31T23:59"
        value={toUtc(typed) === value ? typed : toLocal(value)}
        onInput={(event) => change(event.currentTarget.value)}
      />
    </Field>
  );
}

function toUtc(local: string): string {
  return Number.isNaN(Date.parse(local)) ? "" : new Date(local).toISOString();
}

function toLocal(utc: string): string {
  const time = Date.parse(utc);
  if (Number.isNaN(time)) return "";
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
