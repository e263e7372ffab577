import type { Failure } from "../../model/history";
import { someId } from "../../model/id-ranges";
import type { Run } from "../../model/ledger";
import { ageOrder } from "../../model/message-order";
import type { Message } from "../../model/messages";
import type { Hub } from "../../store/hub";
import type { WorkerContext } from "../context";
import { type Change, type Handler, isWithinChain, type Parcel } from "../sessions/change";
import { recheckEarlyMessages } from "../sessions/nudges";
import type { StoredInstance } from "../sessions/stored-instance";
import { type Admission, decideAdmission } from "./admission";
import { returnLocks } from "./effects";
import { passGate } from "./gate";
import { Intake } from "./intake";
import { Replayer } from "./replayer";
import { grant, refuseChild } from "./runs";
import { isUnwantedGrant, Turn } from "./turn";

/** Decides what an orchestration's messages lead to: a new run, a rewind, an episode, or nothing. */
export class OrchestrationHandler implements Handler {
  private readonly hub: Hub;
  private replayer: Replayer | undefined;

  constructor(
    private readonly context: WorkerContext,
    private readonly instance: StoredInstance,
  ) {
    this.hub = context.hub;
  }

  /** After `continueAsNew`, the next execution has yet to begin. */
  get hasWork(): boolean {
    const opening = this.instance.currentRun?.opening;
    return opening !== undefined && opening.notBefore === undefined;
  }

  isExpected(message: Message): boolean {
    const run = this.instance.currentRun;
    if (!run || run.end) return false;
    if (message.kind === "outcome" || message.kind === "response")
      return this.replayer?.awaits(message) ?? false;
    return (
      message.kind === "nudge" ||
      (message.kind !== "start" && "runId" in message && message.runId === run.runId)
    );
  }

  async handle(parcels: readonly Parcel[], isSuspect: boolean): Promise<Change | undefined> {
    const { instance, hub } = this;
    const admission = await decideAdmission(hub, instance, parcels);
    const gate = await passGate(this.context, instance, parcels, admission.claim);
    if (gate === "rejected") return undefined;

    // The messages ahead of a terminate are waiting for another worker, so it does not wait for them.
    const windowMs = gate === "onlyToTerminate" ? 0 : hub.settings.entityMessageReorderWindowMs;
    const step = (poison: Failure | undefined): Promise<Change | undefined> =>
      this.step(parcels, admission, windowMs, poison);
    if (!isSuspect || !(admission.claim ?? instance.currentRun))
      return this.context.suspects.beside(() => step(undefined));
    const attempt = `${instance.record?.runId}/${instance.record?.rewinds}/${instance.ledger.commit}`;
    return this.context.suspects.runStep(instance.instanceId, attempt, step);
  }

  private async step(
    parcels: readonly Parcel[],
    admission: Admission,
    windowMs: number,
    poison: Failure | undefined,
  ): Promise<Change | undefined> {
    const { hub, instance } = this;
    const { ledger } = instance;
    const continues = this.hasWork && isWithinChain(parcels);
    ageOrder(ledger.order, hub.system.clock.now(), hub.settings.entityMessageReorderWindowMs);
    for (const parcel of admission.claimants) parcel.verdict = "recorded";
    for (const { parcel, parent } of admission.refused) {
      refuseChild(hub, instance, parent);
      parcel.verdict = "recorded";
    }
    const granted = admission.claim && (await grant(hub, instance, admission.claim));

    const run = instance.currentRun;
    if (run && poison) run.poisoned = poison;
    if (granted || this.replayer?.run !== run)
      this.replayer = run && new Replayer(this.context, instance, run);
    const intake = new Intake(instance, parcels, windowMs);
    const turn = this.replayer && new Turn(hub, instance, this.replayer, intake, granted);
    await turn?.takeAnswers();
    await this.returnUnwantedGrants(intake, run);
    if (!intake.hasNews && !continues) return undefined;

    const change = (await turn?.play()) ?? { events: [] };
    this.pruneAnchors(change);
    if (run && !run.end) recheckEarlyMessages(instance.instanceId, ledger, hub.system);
    if (change.restart) this.replayer = undefined;
    else if (run?.end || !hub.settings.extendedSessionsEnabled) this.replayer?.forgetCode();
    return granted?.kind === "start" ? { ...change, restart: true, dropHeld: granted.dropHeld } : change;
  }

  /** A crash after this sends the releases again, which does nothing. */
  private async returnUnwantedGrants({ answers }: Intake, run: Run | undefined): Promise<void> {
    const letters = answers.flatMap(({ answer }) =>
      answer.kind === "response" && isUnwantedGrant(answer, run)
        ? returnLocks(answer.requestId, answer.lockset ?? [], this.hub.system)
        : [],
    );
    if (letters.length > 0) await this.hub.queues.send(letters);
  }

  /** This commit's chain takes on the outbox and the Instances row, so other anchors matter only for their tasks. */
  private pruneAnchors({ dropHeld }: Change): void {
    const { replayer } = this;
    const { anchors } = this.instance.ledger;
    const mayBeOpen = (id: number): boolean => !dropHeld && (!replayer?.open || replayer.isOpen(id));
    for (const [anchorId, ids] of Object.entries(anchors))
      if (!someId(ids, mayBeOpen)) delete anchors[anchorId];
  }
}
