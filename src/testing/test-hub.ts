import type {
  ActivityContext,
  ActivityWithSchema,
  InputArgument,
  NotInferred,
  RegisteredActivity,
} from "../api/activity";
import type { DurableClient as Client, StartNewOptions } from "../api/client";
import type { DurableHttpResponse } from "../api/http-call";
import type { OrchestrationWithSchema, RegisteredOrchestration } from "../api/orchestration";
import { RequestError } from "../api/request-error";
import type { SchemaOutput, StandardSchema } from "../api/schema";
import { fromJson, toJson } from "../api/values";
import { DurableClient } from "../client/durable-client";
import type { HubClient } from "../client/hub-client";
import { chooseHub, type HubAddress } from "../client/hub-requests";
import type { Caller } from "../client/known-runs";
import { tidyHub } from "../client/tidy";
import type { StorageBindings } from "../hosting/bindings/bindings";
import type { FunctionServices } from "../hosting/core/services";
import type { HistoryEvent } from "../model/history";
import { health } from "../observability/health";
import { HTTP_ACTIVITY } from "../replay/tasks/http-call";
import type { LogFields, Logger, LogLevel } from "../system/logger";
import type { Worker } from "../worker/worker";
import type { RecordedCall } from "./call-log";
import { seededRandom } from "./seeded-random";
import { TestClock } from "./test-clock";
import { startTestEngine, type TestEngine } from "./test-engine";
import { callableFunction, TestProgram } from "./test-program";
import { resolveTestSettings, type TestSettingsOptions } from "./test-settings";
import { type TestRequestInit, TestSite, toRequest } from "./test-site";

export interface TestHubOptions extends TestSettingsOptions {
  /** Where the clock starts: 1 January 2030 by default. */
  now?: Date;
  /** With false, `advance` fires no schedule. */
  schedules?: boolean;
}

/** Milliseconds, or a sum such as `{ days: 1, hours: 12 }`. */
export type Duration = number | Partial<Record<keyof typeof UNIT_MS, number>>;

export interface LogLine {
  readonly level: LogLevel;
  readonly message: string;
  readonly fields: LogFields;
}

/** What `callHttp` would have sent. */
export interface HttpCall {
  readonly method: string;
  readonly uri: string;
  readonly headers?: Readonly<Record<string, string | string[]>>;
  readonly content?: string;
}

export type HttpAnswer = Partial<Pick<DurableHttpResponse, "statusCode" | "headers" | "content">>;

type Callable<Input, Result> = RegisteredActivity<Input, Result> | RegisteredOrchestration<Input, Result>;

type Replacement<Input, Result> = (input: Input, context: ActivityContext) => Result | Promise<Result>;

const UNIT_MS = { days: 86_400_000, hours: 3_600_000, minutes: 60_000, seconds: 1000, milliseconds: 1 };

/** A task hub in memory, with the real engine and a clock of its own. */
export class TestHub {
  /** Its requests resolve once the engine has acted on them. `waitForResult` lets time pass. */
  readonly client: Client;
  /** What the functions and the engine have logged. */
  readonly logs: LogLine[] = [];
  /** What activities and HTTP functions have given their output bindings. */
  readonly outputs: { readonly functionName: string; readonly binding: object; readonly value: unknown }[] =
    [];
  readonly #clock: TestClock;
  readonly #program: TestProgram;
  readonly #site: TestSite;
  readonly #engine: Promise<TestEngine>;
  readonly #firesSchedules: boolean;
  #worker: Worker | undefined;

  constructor(options: TestHubOptions = {}) {
    const { settings, host, warnings } = resolveTestSettings(options);
    const logger = recordInto(this.logs);
    for (const warning of warnings) logger.warn(warning);

    const clock = new TestClock(options.now, () => this.#worker?.isIdle ?? false);
    const hub = { hubName: settings.hubName, connectionName: settings.connectionName };
    const open = async ({ hubName, connectionName }: HubAddress): Promise<HubClient> => {
      if (chooseHub(hub, { taskHubName: hubName, connectionName }) === hub)
        return (await this.#engine).client;
      throw new RequestError("invalid", "A test hub cannot reach other task hubs.");
    };
    const newClient = (caller?: Caller): DurableClient =>
      new DurableClient({ caller, hub, clock, links: this.#site.links, open });
    const services: FunctionServices = {
      logger,
      storageBindings: this.#storageBindings(),
      client: async (_input, _traceParent, caller) => newClient(caller),
    };
    this.#clock = clock;
    this.#firesSchedules = options.schedules ?? true;
    this.#site = new TestSite({
      settings,
      routePrefix: host.routePrefix,
      services,
      hub,
      open,
      health: async () => health((await this.#engine).hub, { hasRoster: false }),
    });
    this.client = newClient();
    this.#program = new TestProgram(
      services,
      settings,
      clock,
      () => open(hub),
      () => this.#site.links.baseUrl,
    );
    this.#engine = startTestEngine(settings, { clock, logger, random: seededRandom(0) }, this.#program);
    void this.#engine.then(({ worker, client }) => {
      this.#worker = worker;
      client.updates.replies.aroundWait = (waiting, timeoutMs) => passingTime(clock, waiting, timeoutMs);
    });
  }

  get now(): Date {
    return new Date(this.#clock.now());
  }

  /** Starts an orchestration and gives its result. Fails with a `NoResultError` or a `StuckError`. */
  run<Input, Result>(
    orchestration: RegisteredOrchestration<Input, Result>,
    ...call: [...input: InputArgument<NotInferred<Input>>, options?: Omit<StartNewOptions, "input">]
  ): Promise<Result>;
  run<Result = unknown>(
    name: string,
    input?: unknown,
    options?: Omit<StartNewOptions, "input">,
  ): Promise<Result>;
  async run(
    orchestration: string | RegisteredOrchestration,
    input?: unknown,
    options?: object,
  ): Promise<unknown> {
    return this.client.waitForResult(
      await this.client.startNew(nameOf(orchestration), { ...options, input }),
    );
  }

  /**
   * Sends a request to the app's HTTP functions or its management API, as in `fetch("/api/orders", { method: "POST" })`.
   * Nothing goes to the network, whatever host a URL names, and functions need no key.
   */
  async fetch(input: string | URL | Request, init?: TestRequestInit): Promise<Response> {
    const request = toRequest(input, init);
    request.signal.throwIfAborted();
    const response = await this.#clock.attend(() => this.#site.respond(request), request.signal);
    return request.method === "HEAD" ? new Response(null, response) : response;
  }

  /** Has this hub run `handler` in place of the activity, or of each run of the orchestration that starts later. */
  replace<Schema extends StandardSchema, Result>(
    replaced: ActivityWithSchema<Schema, Result> | OrchestrationWithSchema<Schema, Result>,
    handler: Replacement<SchemaOutput<Schema>, NotInferred<Result>>,
  ): this;
  replace<Input, Result>(
    replaced: (Callable<Input, Result> & { readonly input?: undefined }) | string,
    handler: Replacement<NotInferred<Input>, NotInferred<Result>>,
  ): this;
  replace(replaced: string | { readonly functionName: string }, handler: Replacement<never, unknown>): this {
    this.#program.replace(nameOf(replaced), handler as (input: unknown) => unknown);
    return this;
  }

  /** Answers `callHttp` in place of the network. The status is 200 unless given. */
  replaceHttp(answer: (call: HttpCall) => HttpAnswer | Promise<HttpAnswer>): this {
    this.#program.replaceActivityCode(HTTP_ACTIVITY, async ({ input }) => {
      const response = {
        statusCode: 200,
        headers: {},
        content: "",
        ...(await answer(fromJson(input) as HttpCall)),
      };
      return toJson(response, "The HTTP response");
    });
    return this;
  }

  /** Every run of one function, or of all activities and replaced orchestrations, in the order they started. */
  calls<Input = unknown, Result = unknown>(
    called?: Callable<Input, Result> | string,
  ): RecordedCall<Input, Result>[] {
    const name = called ? callableFunction(nameOf(called)).name : undefined;
    return this.#program.calls.list(name) as RecordedCall<Input, Result>[];
  }

  /** The events of the instance's current execution, as stored. Their values are JSON text. */
  async history(instanceId: string): Promise<HistoryEvent[]> {
    const slice = await (await this.#engine).client.history(instanceId);
    if (!slice) throw new RequestError("notFound", `There is no instance '${instanceId}'.`);
    return slice.events;
  }

  /** Moves time on, and resolves once all that fell due has run. Only this fires schedules. */
  async advance(duration: Duration): Promise<void> {
    const { hub, withSchedules } = await this.#engine;
    const durationMs = toMilliseconds(duration);
    let isReached = false;
    this.#clock.appoint(durationMs, () => (isReached = true));
    const passTime = (): Promise<unknown> =>
      this.#clock.passUntil(() => isReached && !this.#clock.isAppBusy, true);
    await (this.#firesSchedules ? withSchedules(durationMs, passTime) : passTime());
    if (hub.settings.retentionMs !== undefined) await tidyHub(hub, new AbortController().signal);
  }

  /** Resolves once running activities have ended, and all that follows from them. No timer is skipped to. */
  settle(): Promise<void> {
    return this.advance(0);
  }

  /** For a replacement that is to take time, without making the test wait. */
  sleep(duration: Duration): Promise<void> {
    const ms = toMilliseconds(duration);
    if (!this.#clock.isInsideApp) return this.advance(ms);
    return this.#clock.sleep(ms);
  }

  #storageBindings(): StorageBindings {
    return {
      async read({ type }, { functionName }) {
        throw new Error(
          `A test hub cannot read the ${type} input of "${functionName}". Replace that activity, or call that HTTP handler by hand.`,
        );
      },
      write: async (binding, value, { functionName }) =>
        void this.outputs.push({ functionName, binding, value }),
    };
  }
}

/** Lets time pass for a caller that waits for the answer to an update or a callback, as `waitForResult` does. */
async function passingTime<Result>(
  clock: TestClock,
  waiting: Promise<Result>,
  timeoutMs: number,
): Promise<Result> {
  let hasEnded = false;
  void Promise.allSettled([waiting]).then(() => (hasEnded = true));
  const hasTimeout = timeoutMs !== Infinity;
  const cancelTimeout = hasTimeout ? clock.appoint(timeoutMs + 1, () => {}) : undefined;
  await clock.virtually(clock.passUntil(() => hasEnded, hasTimeout));
  cancelTimeout?.();
  if (hasEnded) return waiting;
  throw new Error(
    "The update will have no answer. Send what its instance needs first, or give it a timeout.",
  );
}

function nameOf(callable: string | { readonly functionName: string }): string {
  return typeof callable === "string" ? callable : callable.functionName;
}

function toMilliseconds(duration: Duration): number {
  const parts = Object.entries(typeof duration === "number" ? { milliseconds: duration } : duration);
  const ms = parts.reduce((sum, [unit, count]) => sum + count * UNIT_MS[unit as keyof typeof UNIT_MS], 0);
  if (ms >= 0 && ms < Infinity) return ms;
  throw new RangeError(
    `A duration is 0 or more milliseconds, or an object of ${Object.keys(UNIT_MS).join(", ")}.`,
  );
}

function recordInto(lines: LogLine[]): Logger {
  const at =
    (level: LogLevel) =>
    (message: string, fields: LogFields = {}): void =>
      void lines.push({ level, message, fields });
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
