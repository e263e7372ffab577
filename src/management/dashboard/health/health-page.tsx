import type { VNode } from "preact";
import type { HealthJson } from "../../json/health";
import { read } from "../api/request";
import { usePoll } from "../api/use-poll";
import { count } from "../ui/format";
import { Card, Facts, PageHeading } from "../ui/layout";
import { Live, ReadTrouble } from "../ui/liveness";
import { Queues } from "./queues";
import { Verdict } from "./verdict";
import { Versions } from "./versions";
import { Workers } from "./workers";

export function HealthPage(): VNode {
  const poll = usePoll(
    (signal) => read<HealthJson>("health", { signal }),
    () => 2000,
    [],
  );
  const { value: health } = poll;
  return (
    <>
      <PageHeading title="Health">
        <Live poll={poll} />
      </PageHeading>
      <ReadTrouble poll={poll} />
      {health && <Verdict health={health} isCurrent={!poll.error && !poll.isLate} />}
      {health && <Figures health={health} />}
      <div class="card-row wide">
        {health && <Workers workers={health.workers} />}
        <Versions />
      </div>
      {health && <Queues health={health} />}
    </>
  );
}

function Figures({
  health: { workers, wantedWorkers, partitions, workItemQueue },
}: {
  health: HealthJson;
}): VNode {
  const answering = new Set(workers.filter(({ state }) => state !== "late").map(({ id }) => id));
  const served = partitions.filter(({ owner }) => owner !== null && answering.has(owner));
  return (
    <Card>
      <div class="figures">
        <Facts
          facts={{
            "Workers that answer": count(answering.size),
            "Workers the backlog calls for": count(wantedWorkers),
            "Partitions being read": `${served.length} of ${partitions.length}`,
            "Messages, with timers": count(
              partitions.reduce((sum, queue) => sum + queue.length, workItemQueue.length),
            ),
          }}
        />
      </div>
    </Card>
  );
}
