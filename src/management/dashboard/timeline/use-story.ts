import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { ChildJson, StepsJson } from "../../json/history";
import { instancePath } from "../api/paths";
import { ifFound, read, readParts } from "../api/request";
import { type Poll, usePoll } from "../api/use-poll";
import type { Step, Steps } from "./steps";
import { Story } from "./story";

const CHILDREN_PER_READ = 50;
/** A replay costs the app in proportion to the history, so the pause grows with the time that it took. */
const PAUSE_PER_REPLAY_TIME = 5;

export function readReplay(instanceId: string, signal: AbortSignal): Promise<StepsJson | null> {
  return ifFound(read(instancePath(instanceId, "/steps"), { signal }));
}

/** Replays the code again whenever the history has grown. */
export function useReplay(instanceId: string, steps: Steps): Poll<StepsJson | null> {
  const last = useRef({ eventCount: 0, replay: null as StepsJson | null, tookMs: 0 });
  return usePoll(
    async (signal) => {
      const { eventCount } = steps;
      if (eventCount === last.current.eventCount) return last.current.replay;
      const startedAt = Date.now();
      const answer = await readReplay(instanceId, signal);
      const replay = answer?.executionId === steps.executionId ? answer : null;
      last.current = { eventCount, replay, tookMs: Date.now() - startedAt };
      return replay;
    },
    () => 300 + last.current.tookMs * PAUSE_PER_REPLAY_TIME,
    [],
  );
}

/** Follows the children among the steps in view, since there may be thousands of others. */
export function useChildren(
  instanceId: string,
  inView: readonly Step[],
): Poll<ReadonlyMap<number, ChildJson>> {
  const ids = inView.flatMap(({ opened }) =>
    opened.type === "SubOrchestrationInstanceCreated" ? opened.id : [],
  );
  const wanted = useRef(ids);
  wanted.current = ids.toSorted((a, b) => a - b);
  const poll = usePoll(
    async (signal) => {
      const children = new Map<number, ChildJson>();
      for (const from of wanted.current) {
        if (children.has(from)) continue;
        const query = { from, top: CHILDREN_PER_READ };
        for await (const { body } of readParts<ChildJson[]>(instancePath(instanceId, "/children"), {
          query,
          signal,
        })) {
          for (const child of body) children.set(child.id, child);
          if (body.length > 0) break;
        }
      }
      return children;
    },
    () => 2000,
    [],
  );
  useLayoutEffect(poll.refresh, [ids.join()]);
  return poll;
}

export function useStory(
  steps: Steps,
  isUnfinished: boolean,
  replay: StepsJson | null | undefined,
  children: ReadonlyMap<number, ChildJson> = new Map(),
): Story {
  const replayed = useMemo(() => new Map(replay?.steps.map((step) => [step.id, step])), [replay]);
  return new Story(steps, isUnfinished, replayed, children);
}
