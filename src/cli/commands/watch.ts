import { InvalidArgumentError } from "commander";
import { entryJson, type StreamEntry } from "../../client/stream-reader";
import { hubCommand, type HubOptions, onHub } from "../hub/hub-command";
import { EXIT } from "../process-life";
import { print, remark } from "../terminal";

export const watchCommand = hubCommand("watch")
  .description("print what an instance emits, until it ends")
  .argument("<instance-id>")
  .option("--from <position>", "in place of the oldest value that is kept", parsePosition)
  .action((instanceId: string, options: HubOptions & { from?: number }) =>
    onHub(options, async (client) => {
      const reader = await client.streams.open(instanceId, { from: options.from });
      for (;;) {
        const { entries, end } = await reader.next(Infinity);
        await print(entries.map(options.json ? entryJson : entryLine));
        if (!end) continue;
        remark(`'${instanceId}' is ${end}.`);
        return end === "Completed" ? EXIT.done : EXIT.instanceFailed;
      }
    }),
  );

function entryLine({ position, json, time, activity }: StreamEntry): string {
  const sender = activity ? `${activity.name}#${activity.attempt}` : "orchestrator";
  return [position, new Date(time).toISOString(), sender, json].join("  ");
}

function parsePosition(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 0.");
}
