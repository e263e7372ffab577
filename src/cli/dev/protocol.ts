import type { StandaloneOptions } from "../../hosting/standalone/standalone";
import type { Tsx } from "./tsx";

// What `perdure dev` and the process that runs the app say to each other.

export interface DevOptions extends StandaloneOptions {
  /** The function files, where they cannot be told from package.json. */
  readonly main?: string;
  readonly inspect?: number;
}

export interface Run {
  readonly root: string;
  readonly options: DevOptions;
  readonly files: readonly string[];
  /** The process before this one had to be killed. */
  readonly followsKill: boolean;
}

export type Order =
  | { readonly kind: "prepare"; readonly tsx?: Tsx }
  | { readonly kind: "run"; readonly run: Run }
  | { readonly kind: "stop" };

export type Report =
  /** The app has begun to load a file, which may lie anywhere. */
  | { readonly kind: "loading"; readonly file: string }
  | { readonly kind: "ready"; readonly summary: string }
  /** Shows that the event loop is not blocked. */
  | { readonly kind: "stopping" }
  /** The port and the task hub are free. Only the app's `appTerminate` hooks are left. */
  | { readonly kind: "handedBack" };
