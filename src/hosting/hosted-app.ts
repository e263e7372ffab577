import { chooseHub } from "../client/hub-requests";
import { expandAppSettings } from "../config/app-settings";
import { triggerAccountWarning } from "../config/connections";
import { SEVERITY } from "../config/log-levels";
import { PUMP_FUNCTION } from "../config/own-functions";
import type { ManagementApi } from "../management/management-api";
import { health } from "../observability/health";
import { makePrimary } from "../ownership/app-lease";
import type { DurableKind } from "../registration/registry";
import { sleep, systemClock } from "../system/clock";
import { DURABLE_LOG, errorText } from "../system/logger";
import { localMachine } from "../system/machine";
import { type AppConfig, isEnabled, unnamedHubApp } from "./app-config";
import { createAzureBindings } from "./bindings/azure-bindings";
import { checkFunctionNames } from "./core/function-names";
import { functionTable, type HostFunction } from "./core/function-table";
import type { FunctionServices } from "./core/services";
import { Engine } from "./engine";
import {
  lazyManagementApi,
  MANAGEMENT_FUNCTION,
  ManagementFunction,
  managementPath,
  registerManagement,
} from "./management-function";
import { createProgram } from "./program/create-program";
import { registerPumpAndSweep } from "./pump-functions";
import { hostedSite, type Site } from "./site";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;

/** The loaded app joined to its engine. Each way of hosting is a thin layer over this. */
export class HostedApp {
  readonly engine: Engine;
  readonly services: FunctionServices;
  readonly management: ManagementFunction;
  readonly #stopped = new AbortController();

  /** Call it once the app's files are loaded. It adds Perdure's own functions, and touches no storage. */
  constructor(
    readonly config: AppConfig,
    {
      withPump,
      seesAllRoutes,
      isUnderDev,
    }: { withPump: boolean; seesAllRoutes?: boolean; isUnderDev?: boolean },
    readonly site: Site = hostedSite(config.env),
  ) {
    const { settings, env, logger, host } = config;
    const path = managementPath(host.routePrefix);
    const managementUrl = (): string => site.origin() + path;
    this.services = {
      logger,
      storageBindings: createAzureBindings(config),
      tracesHttp: settings.tracing.distributedTracingEnabled,
      client: (input, traceParent, caller) => {
        const option = (name: string): string | undefined => {
          const value = input[name];
          return typeof value === "string"
            ? expandAppSettings(env, `A durable client's ${name}`, value)
            : undefined;
        };
        const named = { taskHubName: option("taskHub"), connectionName: option("connectionName") };
        const hub = chooseHub(this.engine.address, named);
        return this.engine.durableClient({
          hub,
          baseUrl: managementUrl(),
          traceParent,
          caller: hub === this.engine.address ? caller : undefined,
        });
      },
    };
    const durable = functionTable.durable.filter(({ name }) => isEnabled(name, config));
    this.engine = new Engine({
      settings,
      env,
      logger,
      program: createProgram(durable, this.services, {
        ...settings.tracing,
        app: unnamedHubApp(config),
        managementUrl,
      }),
      logsSteps: config.logLevels.lowestIn(DURABLE_LOG.category) <= SEVERITY.debug,
      machine: site.localDevelopment || isUnderDev ? localMachine() : undefined,
    });

    const api = isEnabled(MANAGEMENT_FUNCTION, config) ? this.managementAt(path) : undefined;
    this.management = new ManagementFunction(path, api);
    registerManagement(this.management.handler, { seesAllRoutes });
    for (const warning of this.management.keyedRouteWarnings(this.listedFunctions)) logger.warn(warning);
    if (withPump) registerPumpAndSweep(config.hostConfiguration, env, () => this.engine.start());
    checkFunctionNames([...functionTable.durable, ...functionTable.hosted]);
    if (settings.workerMode === "onDemand" && !isEnabled(PUMP_FUNCTION, config)) {
      logger.warn(
        `${PUMP_FUNCTION} is disabled or missing from host.json's functions, so this app runs no orchestrations.`,
      );
    }
    const accountWarning = withPump && triggerAccountWarning(this.engine.address.connectionName, env);
    if (accountWarning && settings.workerMode === "onDemand") logger.warn(accountWarning);
  }

  get hostFunctions(): HostFunction[] {
    return functionTable.hosted.filter(({ name }) => isEnabled(name, this.config));
  }

  /** With the disabled ones, which under the host keep their routes and answer 404 there. */
  get listedFunctions(): HostFunction[] {
    return functionTable.hosted.filter(({ name }) => isEnabled(name, { ...this.config, env: {} }));
  }

  durableNames(kind: DurableKind): string[] {
    return functionTable.durable
      .filter((registered) => registered.kind === kind && isEnabled(registered.name, this.config))
      .map(({ name }) => name);
  }

  managementAt(basePath: string): ManagementApi {
    const { engine, config } = this;
    return lazyManagementApi({
      basePath,
      hub: engine.address,
      open: (address) => engine.hubClient(address),
      key: () => engine.key(),
      localDevelopment: this.site.localDevelopment,
      isKeylessOn: this.site.isKeylessOn,
      useForwardedHost: config.settings.http.useForwardedHost,
      logger: config.logger,
      namesOf: (kind) => this.durableNames(kind),
      health: async () => health(await engine.hub()),
      makePrimary: config.settings.appLease && (async () => makePrimary(await engine.hub())),
    });
  }

  /** For life under the Functions host, which gives up on an app that exits while storage is away. */
  startInBackground(): void {
    const { signal } = this.#stopped;
    const keepTrying = async (): Promise<void> => {
      for (let delayMs = FIRST_RETRY_MS; !signal.aborted; delayMs = Math.min(delayMs * 2, LONGEST_RETRY_MS)) {
        try {
          await this.engine.start();
          return;
        } catch (error) {
          this.config.logger.error("Could not start the engine", {
            error: errorText(error),
            retryInMs: delayMs,
          });
          await sleep(systemClock, delayMs, signal);
        }
      }
    };
    void keepTrying();
  }

  stop(): Promise<void> {
    this.#stopped.abort();
    return this.engine.stop();
  }
}
