import { relative } from "node:path";
import { readMain } from "../../config/app-files";
import { createConsoleLogger } from "../../hosting/console-logger";
import { mentioningV3 } from "../../hosting/core/load-functions";
import { listen } from "../../hosting/http/server";
import { ensureAzurite } from "../../hosting/standalone/azurite";
import type { Stop } from "../../hosting/standalone/standalone";
import { errorText } from "../../system/logger";
import { allEnded, AppProcess } from "./app-process";
import { applyDevSettings } from "./dev-settings";
import type { DevOptions, Run } from "./protocol";
import { Saves } from "./saves";
import { findSources, isTypeScript, isWithin, type Sources } from "./sources";
import { findTsx, type Tsx } from "./tsx";

const WAITING = "The app is not running. It starts again when a file is saved.";

const logger = createConsoleLogger();

/** Runs the app in `root` from its sources, and again after each save. Gives a function that stops it. */
export async function startDev(root: string, options: DevOptions): Promise<Stop> {
  // What is wrong here is not cured by a save, so it ends the command.
  const { sources } = codeOf(root, options);
  const probe = await listen(options, () => Promise.resolve(new Response(null, { status: 503 })), logger);
  await probe.close(0);

  const supervisor = new Supervisor(root, { ...options, port: probe.port });
  supervisor.start(sources);
  return () => supervisor.stop();
}

/** Outlives the app's processes, and so holds what they share: the port's number, and Azurite. */
class Supervisor {
  readonly #saves: Saves;
  readonly #azuriteStops: Stop[] = [];
  readonly #warned = new Set<string>();
  #app: AppProcess | undefined;
  /** Started ahead of the next save. */
  #spare: AppProcess | undefined;
  #restarts = Promise.resolve();
  #isRestartDue = false;
  #isStopping = false;
  #followsKill = false;
  #summary = "";

  constructor(
    private readonly root: string,
    private readonly options: DevOptions,
  ) {
    this.#saves = new Saves(root, {
      saved: ([first, ...others]) => {
        logger.info(`Restarting for ${first}${others.length > 0 ? ` and ${others.length} more` : ""}`);
        this.#restartSoon();
      },
      failed: (cause) => this.#warnOnce(`Some saves may go unseen: ${cause}`),
    });
  }

  start({ project }: Sources): void {
    this.#saves.outDir = project?.outDir;
    this.#restartSoon();
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    await this.#restarts;
    await this.#saves.stop();
    this.#spare?.discard();
    await this.#app?.stop();
    await allEnded();
    for (const stopAzurite of this.#azuriteStops) await stopAzurite();
  }

  /** One at a time. Saves that come before the app's files are read share a restart. */
  #restartSoon(): void {
    if (this.#isRestartDue || this.#isStopping) return;
    this.#isRestartDue = true;
    this.#restarts = this.#restarts
      .then(() => this.#restart())
      .catch((error: unknown) => logger.error(`${errorText(error)}\n${WAITING}`));
  }

  async #restart(): Promise<void> {
    this.#saves.appState = "starting";
    await Promise.all([this.#app?.stop(), this.#saves.watchAfresh()]);
    this.#followsKill ||= this.#app?.wasKilled ?? false;
    this.#app = undefined;
    this.#isRestartDue = false;
    if (this.#isStopping) return;

    const { sources, tsx } = codeOf(this.root, this.options);
    this.#keepSpare(tsx);
    const run = await this.#prepare(sources);
    if (this.#isStopping) return;
    this.#app = this.#keepSpare(tsx);
    this.#spare = undefined;
    this.#app.run(run, {
      loading: (file) => this.#follow(file),
      ready: (summary) => {
        if (summary === this.#summary) logger.info("Ready again");
        else console.log(summary);
        this.#summary = summary;
        this.#saves.appState = "serving";
        this.#followsKill = false;
        // Only now, or the two would compete for the processor.
        this.#keepSpare(tsx);
      },
      ended: () => {
        if (this.#isStopping) return;
        this.#saves.appState = "failed";
        logger.error(WAITING);
        this.#keepSpare(tsx);
      },
    });
  }

  async #prepare({ files, project }: Sources): Promise<Run> {
    const { root, options } = this;
    this.#saves.outDir = project?.outDir;
    if (project?.options.emitDecoratorMetadata) {
      this.#warnOnce(
        "emitDecoratorMetadata is ignored by tsx. If the app needs it, compile it and use perdure start.",
      );
    }
    const env = { ...process.env };
    const settings = applyDevSettings(root, env);
    this.#azuriteStops.push(await ensureAzurite({ root, settings, env, logger }));
    return { root, options, files, followsKill: this.#followsKill };
  }

  #keepSpare(tsx: Tsx | undefined): AppProcess {
    if (this.#spare?.canRunWith(tsx)) return this.#spare;
    this.#spare?.discard();
    return (this.#spare = new AppProcess(tsx));
  }

  #follow(file: string): void {
    this.#saves.follow(file);
    const { outDir } = this.#saves;
    if (outDir === undefined || !isWithin(outDir, file)) return;
    this.#warnOnce(
      `The app imports compiled code from ${relative(this.root, outDir)}, which changes only when you compile.`,
    );
  }

  #warnOnce(warning: string): void {
    if (!this.#warned.has(warning)) logger.warn(warning);
    this.#warned.add(warning);
  }
}

function codeOf(root: string, options: DevOptions): { sources: Sources; tsx?: Tsx } {
  try {
    const main = options.main ?? readMain(root);
    const sources = findSources(root, main);
    if (sources.files.length === 0) {
      throw new Error(
        `No source file is, or is compiled to, "${main}". If a bundler makes that, name its inputs, ` +
          'as in: perdure dev --main "src/functions/*.ts"',
      );
    }
    if (!sources.files.some(isTypeScript)) return { sources };
    const tsx = findTsx(root, sources.project);
    if (!tsx) throw new Error('Running TypeScript from source needs tsx. Run "npm install --save-dev tsx".');
    return { sources, tsx };
  } catch (error) {
    throw mentioningV3(root, error);
  }
}
