import { once } from "node:events";
import { readFileSync } from "node:fs";
import { basename, dirname, relative, sep } from "node:path";
import { type FSWatcher, watch } from "chokidar";
import { errorText } from "../../system/logger";
import { isTest, isWithin } from "./sources";

/** An editor may save a file in several steps, and git writes many files. */
const QUIET_MS = 60;
/** `atomic` would hold back the second half of a rename. */
const WATCHING = { ignoreInitial: true, atomic: false };
const CODE = /(?<!\.d)\.[cm]?[jt]sx?$/;
const SETTINGS = /^((host|local\.settings|package|tsconfig[^/\\]*)\.json|\.env(\.\w+)*)$/;

/** Tells of each save that bears on the app. Data that the app or a tool writes beside it does not. */
export class Saves {
  /** The compiler's, which the app does not run. */
  outDir: string | undefined;
  appState: "starting" | "serving" | "failed" = "starting";
  readonly #loaded = new Set<string>();
  /** For each, whether it was written only while the app was starting. */
  readonly #unreported = new Map<string, boolean>();
  /** What such files held as this start began. An app that generates code as it loads writes the same again. */
  readonly #generated = new Map<string, string | undefined>();
  readonly #watchers: FSWatcher[] = [];
  readonly #foldersElsewhere = new Set<string>();
  #quiet: NodeJS.Timeout | undefined;

  constructor(
    private readonly root: string,
    private readonly listener: { saved(files: string[]): void; failed(cause: string): void },
  ) {}

  /**
   * Call it before each start of the app. A folder that was deleted and made again in one go, as git and code
   * generators do, is otherwise watched no more.
   */
  async watchAfresh(): Promise<void> {
    await this.stop();
    const ignored = (path: string, stats?: { isFile(): boolean }): boolean =>
      stats?.isFile() ? !this.#isWatchedFile(path) : this.#isSkipped(path);
    this.#add(watch(this.root, { ...WATCHING, ignored }));
    for (const file of this.#loaded) this.follow(file);
    // A watcher that fails has told the listener.
    await Promise.allSettled(this.#watchers.map((watcher) => once(watcher, "ready")));
    for (const path of this.#generated.keys()) this.#generated.set(path, textOf(path));
  }

  /** A file that the app loads counts wherever it lies, as in a shared folder of a monorepo. */
  follow(file: string): void {
    this.#loaded.add(file);
    // By its folder, which stays when an editor replaces the file.
    const folder = dirname(file);
    if (this.#isWatchedFile(file) || this.#foldersElsewhere.has(folder)) return;
    this.#foldersElsewhere.add(folder);
    // The watcher takes a moment to begin, and reports no save that came before.
    const text = textOf(file);
    const catchUp = (): void => {
      if (textOf(file) !== text) this.#note(file);
    };
    this.#add(watch(folder, { ...WATCHING, depth: 0 }).once("ready", catchUp));
  }

  async stop(): Promise<void> {
    clearTimeout(this.#quiet);
    this.#unreported.clear();
    this.#foldersElsewhere.clear();
    await Promise.all(this.#watchers.splice(0).map((watcher) => watcher.close()));
  }

  #add(watcher: FSWatcher): void {
    this.#watchers.push(watcher);
    watcher
      .on("all", (event, path) => this.#matters(event, path) && this.#note(path))
      .on("error", (error) => this.listener.failed(errorText(error)));
  }

  #isSkipped(path: string): boolean {
    const name = relative(this.root, path);
    const isHidden = (part: string): boolean => part === "node_modules" || part.startsWith(".");
    return !SETTINGS.test(name) && (name.split(sep).some(isHidden) || isWithin(this.outDir, path));
  }

  #isWatchedFile(path: string): boolean {
    const isOfUse = CODE.test(path) || path.endsWith(".json") || SETTINGS.test(basename(path));
    return isOfUse && isWithin(this.root, path) && !this.#isSkipped(path);
  }

  #matters(event: string, path: string): boolean {
    const name = relative(this.root, path);
    if (this.#loaded.has(path) || SETTINGS.test(name)) return true;
    if (isWithin(this.outDir, path)) return false;
    // Until the app serves, it has not said all that it loads. One that failed may be missing a file.
    if (this.appState === "failed" && event === "add" && path.endsWith(".json")) return true;
    if (this.appState !== "serving") return CODE.test(path);
    return this.#isWatchedFile(path) && CODE.test(path) && !isTest(name);
  }

  #note(path: string): void {
    this.#unreported.set(path, this.appState === "starting" && this.#unreported.get(path) !== false);
    clearTimeout(this.#quiet);
    this.#quiet = setTimeout(() => this.#report(), QUIET_MS);
  }

  #report(): void {
    const changed: string[] = [];
    for (const [path, duringStart] of this.#unreported) {
      const before = this.#generated.get(path);
      if (duringStart && before !== undefined && before === textOf(path)) continue;
      if (duringStart) this.#generated.set(path, undefined);
      changed.push(relative(this.root, path));
    }
    this.#unreported.clear();
    if (changed.length > 0) this.listener.saved(changed);
  }
}

function textOf(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch {
    // It has been deleted.
    return undefined;
  }
}
