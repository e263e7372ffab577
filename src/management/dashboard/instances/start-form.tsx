import type { VNode } from "preact";
import type { StartedJson } from "../../json/requests";
import { pathWithId, segment } from "../api/paths";
import { sendForPart } from "../api/request";
import { JsonField, TextField } from "../forms/fields";
import { type Outcome, RequestForm, type Submission } from "../forms/request-form";
import { addressOf } from "../frame/visit";
import { Field } from "../ui/controls";
import { visibleId } from "../ui/format";

export function StartForm({ orchestrators }: { orchestrators: readonly string[] }): VNode {
  return (
    <RequestForm title="Start an instance" confirm="Start" submit={start}>
      <TextField label="Orchestrator" name="name" required suggestions={orchestrators} />
      <TextField label="Instance id" name="id" />
      <div class="field-pair">
        <TextField label="Version" name="version" />
        <Field label="Deadline in seconds (optional)">
          <input name="seconds" type="number" min={1} />
        </Field>
      </div>
      <Field label="Tags (optional, one key=value on each line)">
        <textarea name="tags" rows={2} spellcheck={false} autocapitalize="off" />
      </Field>
      <JsonField label="Input" />
    </RequestForm>
  );
}

async function start({ field, idempotencyKey }: Submission): Promise<Outcome> {
  const orchestrator = `orchestrators/${segment(field("name"))}`;
  const path = field("id") ? pathWithId(orchestrator, field("id")) : orchestrator;
  const query = {
    version: field("version"),
    timeoutMs: field("seconds") && Number(field("seconds")) * 1000,
    tag: field("tags").split(/\r?\n/),
    // Reusing an id would wipe a finished instance without asking.
    onlyIfNew: true,
  };
  const { body } = await sendForPart<StartedJson>("POST", path, {
    query,
    json: field("json"),
    idempotencyKey,
  });
  return { notice: `Started ${visibleId(body.id)}.`, next: addressOf(["instances", body.id]) };
}
