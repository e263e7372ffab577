import type { InstanceRecord } from "../../model/instance-record";
import type { OrchestrationRun } from "../../model/orchestration-run";
import { quote } from "../../replay/descriptions";
import { beginningOf, gateOf, messagesFor, runThatMayNeedItsCode } from "../../step/orchestration/admission";
import { type Decided, decideOrchestration, expects } from "../../step/orchestration/decide";
import { hasYetToBegin } from "../../step/orchestration/intake";
import { rateToBeginUnder } from "../../step/orchestration/limits";
import type {
  Memory,
  OrchestrationFacts,
  OrchestrationStep,
  RefusedEvent,
} from "../../step/orchestration/stages";
import { nudge, unorderedStamp } from "../../step/outbound";
import { settleClaims } from "../../store/child-claims";
import { ClaimedInstance } from "../../store/claimed-instance";
import { emptyHead } from "../../store/history-store";
import { clearWorkerHolds } from "../../store/holds";
import type { Hub } from "../../store/hub";
import type { PermitRows } from "../../store/permit-rows";
import { setMessageAside } from "../../store/set-aside";
import { pLimit } from "../../system/concurrency";
import { DURABLE_LOG, errorText } from "../../system/logger";
import { within } from "../deadline";
import type { Need, Obstacles } from "../obstacles";
import type { Program } from "../program";
import { answeredUpdates } from "./answered-updates";
import { EventBacklogs } from "./event-backlogs";
import type { Kind } from "./kind";

const LONGEST_REST_IN_A_STEP_MS = 1000;

export function orchestrationKind(
  hub: Hub,
  program: Program,
  obstacles: Obstacles,
  permitRows: PermitRows,
): Kind<ClaimedInstance, Memory, OrchestrationFacts> {
  const backlogs = new EventBacklogs(hub);

  /** A start's claim, with its input as text and the trace that the run is to follow. */
  async function readyToStart(stored: InstanceRecord): Promise<InstanceRecord> {
    const claim = { ...stored, input: await hub.instances.text(stored, "input") };
    let { traceParent } = claim;
    hub.events.emit("starting", claim, (given) => (traceParent = given));
    return { ...claim, traceParent };
  }

  /** If the message is lost, the code's next step fails it just the same. */
  const onStray: OrchestrationFacts["onStray"] = ({ instanceId, executionId }, failure) => {
    hub.queues
      .send([nudge(instanceId, hub.system, { fails: { executionId, failure } })])
      .catch((error: unknown) => {
        hub.system.logger.warn("Could not report that an orchestrator has failed", {
          instanceId,
          error: errorText(error),
        });
      });
  };

  const withinTimeout: OrchestrationFacts["withinTimeout"] = (check) =>
    within(hub.system.clock, hub.settings.functionTimeoutMs, "The schema", check);

  /** Its sender has been told that it is stored, and the fault may be the schema's. Done before the commit forgets it. */
  async function setAside(to: string, runId: string, { name, input, failure }: RefusedEvent): Promise<void> {
    const movedTo = hub.names.unreadableQueue;
    const message = { kind: "event", stamp: unorderedStamp(hub.system), runId, name, input } as const;
    await setMessageAside(
      hub,
      { to, message },
      `An event ${quote(name)} did not pass its schema, and is in ${movedTo}.`,
    );
    const fields = {
      instanceId: to,
      event: name,
      movedTo,
      errorType: failure.errorType,
      error: failure.errorMessage,
    };
    hub.system.logger.error("An event did not pass its schema, and was set aside", fields, DURABLE_LOG);
  }

  /** A run that a rate limit has let through begins at its turn. */
  async function decideInTurn(step: OrchestrationStep): Promise<Decided> {
    const { instance, inbound, obstacle, history } = step;
    const { run } = instance;
    const rate = run && !obstacle ? rateToBeginUnder(run, inbound) : undefined;
    if (!rate) return backlogs.finish(instance, decideOrchestration(step));
    // A step that asks for its history afterwards would need a second turn.
    if (!run?.opening && !history) return { needsHistory: "whole" };
    const turn = await permitRows.takeTurn(rate, LONGEST_REST_IN_A_STEP_MS);
    const decided = await backlogs.finish(instance, decideOrchestration({ isSlotResting: !turn, ...step }));
    await turn?.spend();
    return decided;
  }

  return {
    slots: pLimit(hub.settings.maxConcurrentOrchestratorFunctions),
    publishesBeforeSending: false,
    open: (instanceId, claim) => new ClaimedInstance(hub, emptyHead(instanceId), claim),
    expects,
    hasWork: hasYetToBegin,

    async decide(step) {
      const decided = await decideInTurn(step);
      if ("needsHistory" in decided) return decided;
      const { run, refusedEvents = [] } = decided.change ?? {};
      if (run) for (const event of refusedEvents) await setAside(step.instance.instanceId, run.runId, event);
      return decided;
    },

    async load(instance, inbound, isWithinChain) {
      const found = { instance, inbound, ...(await settleClaims(hub, instance, inbound)) };
      // A claim is taken up only with a message that is for it, which can then be the anchor.
      const claim = found.claim && messagesFor(found, found.claim).length > 0 ? found.claim : undefined;
      // A live chain shows that this worker may run the code.
      const subject = claim ?? (isWithinChain ? undefined : runThatMayNeedItsCode(found));
      const obstacle = subject && (await obstacles.find(needOf(subject)));
      if (!obstacle) instance.record &&= await clearWorkerHolds(hub, instance.record);

      const { format, catalogue } = hub;
      const backlog = backlogs.readerFor(instance);
      const facts = {
        obstacle,
        program,
        backlog,
        answered: await answeredUpdates(hub, instance, inbound),
        onStray,
        withinTimeout,
        format: format.version,
        app: catalogue.own?.app,
        ...found,
        claim,
      };
      const isStarting = claim && beginningOf(facts) === "start" && gateOf(facts) !== "closed";
      return isStarting ? { ...facts, claim: await readyToStart(claim) } : facts;
    },

    attempt(loaded, isSuspect) {
      const { run, record, ledger } = loaded.instance;
      const mayRunCode = isSuspect && (loaded.claim ?? run) && gateOf(loaded) !== "closed";
      return mayRunCode ? `${record?.runId}/${record?.rewinds}/${ledger.commit}` : undefined;
    },
  };
}

function needOf(subject: OrchestrationRun | InstanceRecord): Need {
  const { name, version, app } = subject;
  return { kind: "orchestrator", name, version, app, hasRun: "kind" in subject && !subject.opening };
}
