import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { appSetting, type Environment } from "../config/app-settings";
import type { EventGridSettings } from "../config/event-grid-settings";
import { createCredential } from "../storage/azure/credential";
import type { CommitNotice } from "../store/events";
import type { Hub } from "../store/hub";
import { sleep, waitForAll } from "../system/clock";
import { pLimit } from "../system/concurrency";
import { DURABLE_LOG, errorText, type LogFields } from "../system/logger";
import { excerpt } from "./excerpt";

const PARALLEL_POSTS = 16;
/** Bounds memory while the topic is away. */
const MOST_UNDELIVERED = 10_000;
const POST_TIMEOUT_MS = 30_000;
const BRIEF_WAIT_MS = 5000;
const ALWAYS_RETRIED_STATUS = 503;
const TOKEN_SCOPE = "https://eventgrid.azure.net/.default";

type EventType = EventGridSettings["publishEventTypes"][number];

/** How a request to the topic is signed. */
interface TopicAccess {
  readonly header: string;
  /** The header's value. */
  secret(): Promise<string>;
  readonly adviceOnRefusal: string;
}

interface Miss {
  readonly error: string;
  readonly mayRetry: boolean;
}

/** Posts starts and ends to an Event Grid topic, in Durable Functions' form. It never holds up a step. */
export class EventGridNotifier {
  private readonly access: TopicAccess;
  private readonly slots = pLimit(PARALLEL_POSTS);
  private readonly deliveries = new Set<Promise<unknown>>();
  /** The deliveries' current requests. One that waits to be retried has none. */
  private readonly posts = new Set<Promise<unknown>>();
  private readonly stopping = new AbortController();

  constructor(
    private readonly hub: Hub,
    private readonly settings: EventGridSettings,
    env: Environment,
  ) {
    this.access = topicAccess(settings, env);
    setMaxListeners(MOST_UNDELIVERED, this.stopping.signal);
    hub.events.on("committed", (commit) => {
      // An entity stores its state as a start.
      if (commit.run.kind !== "orchestration") return;
      for (const event of commit.events) {
        if (event.type === "ExecutionStarted") this.notify(commit, "Started");
        else if (event.type === "ExecutionCompleted")
          this.notify(commit, event.status, event.status === "Completed" ? undefined : event.result);
      }
    });
  }

  /** Waits briefly for the requests under way. */
  flush(): Promise<void> {
    return waitForAll(this.hub.system.clock, BRIEF_WAIT_MS, this.posts);
  }

  /** Gives those that wait to be retried one last try, and waits briefly for all. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await waitForAll(this.hub.system.clock, BRIEF_WAIT_MS, this.deliveries);
    const count = this.deliveries.size;
    if (count > 0)
      this.hub.system.logger.warn("Stopping with notifications undelivered", { count }, DURABLE_LOG);
  }

  private notify({ instanceId, run }: CommitNotice, type: EventType, reason = ""): void {
    if (!this.settings.publishEventTypes.includes(type)) return;
    const runtimeStatus = type === "Started" ? "Running" : type;
    const fields = { instanceId, name: run.name, version: run.version, runtimeStatus };
    if (this.deliveries.size >= MOST_UNDELIVERED) {
      return this.giveUp(fields, `${MOST_UNDELIVERED} others are waiting`);
    }
    const { hubName } = this.hub.settings;
    const event = {
      id: randomUUID(),
      subject: `durable/orchestrator/${runtimeStatus}`,
      eventType: "orchestratorEvent",
      eventTime: new Date(this.hub.system.clock.now()),
      dataVersion: "1.0",
      data: { hubName, functionName: run.name, instanceId, reason: excerpt(reason), runtimeStatus },
    };
    void track(this.deliveries, this.deliver(JSON.stringify([event]), fields));
  }

  private async deliver(body: string, fields: LogFields): Promise<void> {
    const { signal } = this.stopping;
    for (let retriesLeft = this.settings.publishRetryCount; ; retriesLeft--) {
      const isLastTry = retriesLeft === 0 || signal.aborted;
      const posting = this.slots(() => this.post(body));
      const miss = await track(this.posts, posting);
      if (!miss) return;
      if (isLastTry || !miss.mayRetry) return this.giveUp(fields, miss.error);
      await sleep(this.hub.system.clock, this.settings.publishRetryIntervalMs, signal);
    }
  }

  private async post(body: string): Promise<Miss | undefined> {
    let secret: string | undefined;
    try {
      secret = await this.access.secret();
      const response = await fetch(this.settings.topicEndpoint, {
        method: "POST",
        headers: { [this.access.header]: secret, "content-type": "application/json" },
        body,
        // Following a redirect would hand the secret to whoever it names.
        redirect: "manual",
        signal: AbortSignal.timeout(POST_TIMEOUT_MS),
      });
      const { ok, status } = response;
      await response.body?.cancel();
      if (ok) return undefined;
      const mayRetry =
        status === ALWAYS_RETRIED_STATUS || this.settings.publishRetryHttpStatus.includes(status);
      const advice = status === 401 || status === 403 ? `. ${this.access.adviceOnRefusal}` : "";
      return { error: `the topic answered ${status}${advice}`, mayRetry };
    } catch (error) {
      if (secret === undefined) return { error: `cannot get a token: ${errorText(error)}`, mayRetry: true };
      // fetch quotes a header or URL that it finds invalid.
      const text = errorText((error as Error).cause ?? error);
      const { topicEndpoint } = this.settings;
      return {
        error: text.replaceAll(secret, "the key").replaceAll(topicEndpoint, "the URL"),
        mayRetry: true,
      };
    }
  }

  private giveUp(fields: LogFields, error: string): void {
    this.hub.system.logger.warn("Could not notify Event Grid", { ...fields, error }, DURABLE_LOG);
  }
}

function track<Result>(pending: Set<Promise<unknown>>, work: Promise<Result>): Promise<Result> {
  pending.add(work);
  return work.finally(() => pending.delete(work));
}

function topicAccess(settings: EventGridSettings, env: Environment): TopicAccess {
  if ("credential" in settings) {
    const credential = createCredential(settings.credential);
    return {
      header: "authorization",
      secret: async () => `Bearer ${(await credential.getToken(TOKEN_SCOPE)).token}`,
      adviceOnRefusal: 'The identity needs the role "EventGrid Data Sender" on the topic.',
    };
  }
  const key = appSetting(env, settings.keySettingName)?.trim() ?? "";
  return {
    header: "aeg-sas-key",
    secret: async () => key,
    adviceOnRefusal: `Check the key in ${settings.keySettingName}.`,
  };
}
