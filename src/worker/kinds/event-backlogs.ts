import type { BacklogReader } from "../../model/event-backlog";
import { withSideRows } from "../../model/history";
import type { OrchestrationRun } from "../../model/orchestration-run";
import { type Eventually, finished } from "../../model/paused";
import { withBacklog } from "../../step/orchestration/backlog";
import type { OrchestrationDecision } from "../../step/orchestration/stages";
import type { Instance, NeedsHistory } from "../../step/step";
import { EventPages } from "../../store/event-pages";
import type { Hub } from "../../store/hub";

type Orchestration = Instance<OrchestrationRun>;
type Decided = OrchestrationDecision | NeedsHistory;

/** Not for each worker: an idle session can outlive its worker, and its code goes on reading from the same pages. */
const pagesByInstance = new WeakMap<Orchestration, EventPages>();

/** Does the reading that a step with a backlog needs, so that deciding it touches no storage. */
export class EventBacklogs {
  constructor(private readonly hub: Hub) {}

  readerFor(instance: Orchestration): BacklogReader | undefined {
    const backlog = instance.ledger.run?.eventBacklog;
    return backlog && this.pagesOf(instance).readerOf(backlog);
  }

  /** Waits wherever the step pauses, and adds the rows that its commit must put and remove. */
  async finish(instance: Orchestration, begun: Eventually<Decided>): Promise<Decided> {
    const backlog = instance.ledger.run?.eventBacklog;
    const decided = await finished(begun, () => this.pagesOf(instance).fetchMissed(backlog));
    if ("needsHistory" in decided || !(backlog || decided.change?.backlogChange)) return decided;
    const pages = this.pagesOf(instance);
    const decision = await withRows(pages, instance.ledger.run, decided);
    pages.trim();
    return decision;
  }

  private pagesOf(instance: Orchestration): EventPages {
    const pages = pagesByInstance.get(instance) ?? new EventPages(this.hub, instance.instanceId);
    pagesByInstance.set(instance, pages);
    return pages;
  }
}

/** A backlog stays after its run has ended, as the history does, until the id is purged or used again. */
async function withRows(
  pages: EventPages,
  stored: OrchestrationRun | undefined,
  decision: OrchestrationDecision,
): Promise<OrchestrationDecision> {
  const { change } = decision;
  if (!change?.run) return decision;
  const { run, backlogChange } = change;
  const leftOver =
    stored?.eventBacklog && stored.runId !== run.runId ? await pages.rowsOf(stored.eventBacklog) : [];
  if (!backlogChange) return { ...decision, change: withSideRows(change, { remove: leftOver }) };
  const { root, put, remove } = await pages.rewrite(run.eventBacklog, backlogChange);
  const changed = { ...change, run: withBacklog(run, backlogChange, root) };
  return { ...decision, change: withSideRows(changed, { put, remove: [...leftOver, ...remove] }) };
}
