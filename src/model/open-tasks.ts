import type { EntityRequest } from "./entity-protocol";
import type { HistoryEvent } from "./history";

type OpenTask = "activity" | "timer" | { readonly childId: string };

/**
 * What a history has asked for and not yet been given. It alone says whether a task is open: an outcome for anything
 * else is a duplicate, and no anchor need cover it.
 */
export class OpenTasks {
  readonly tasks = new Map<number, OpenTask>();
  readonly entityRequests = new Set<string>();

  constructor(history: readonly HistoryEvent[]) {
    for (const event of history) this.note(event);
  }

  note(event: HistoryEvent): void {
    if (event.type === "TaskScheduled") this.tasks.set(event.id, "activity");
    else if (event.type === "TimerCreated") this.tasks.set(event.id, "timer");
    else if (event.type === "SubOrchestrationInstanceCreated")
      this.tasks.set(event.id, { childId: event.instanceId });
    else if (event.type === "EventRaised") this.entityRequests.delete(event.name);
    else if ("taskId" in event) this.tasks.delete(event.taskId);
    else if (event.type === "EventSent" && event.name === "op") {
      const request = JSON.parse(event.input) as EntityRequest;
      if (!request.signal) this.entityRequests.add(request.id);
    }
  }

  timerIds(): number[] {
    return Array.from(this.tasks).flatMap(([id, task]) => (task === "timer" ? [id] : []));
  }

  children(): { readonly taskId: number; readonly childId: string }[] {
    return Array.from(this.tasks).flatMap(([taskId, task]) =>
      typeof task === "object" ? [{ taskId, ...task }] : [],
    );
  }
}
