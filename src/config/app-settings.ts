import { ConfigurationError } from "./configuration-error";

/** App settings, as in `process.env`. */
export type Environment = Readonly<Record<string, string | undefined>>;

export interface AppSetting {
  /** As the environment spells it. */
  readonly name: string;
  readonly value: string;
}

/** The form in which the Functions host compares names: case is ignored, and `__` stands for `:`. */
export function foldName(name: string): string {
  return name.toLowerCase().replaceAll("__", ":");
}

/** Finds an app setting under any spelling, preferring the exact one. An empty setting counts as absent. */
export function findAppSetting(env: Environment, name: string): AppSetting | undefined {
  const folded = foldName(name);
  const matches = Object.entries(env).flatMap(([candidate, value]) =>
    value && foldName(candidate) === folded ? [{ name: candidate, value }] : [],
  );
  return matches.find((match) => match.name === name) ?? matches[0];
}

export function appSetting(env: Environment, name: string): string | undefined {
  return findAppSetting(env, name)?.value;
}

/** Trimmed. Azure leaves a reference that it cannot follow in place of the value, so that is refused. */
export function resolvedAppSetting(env: Environment, name: string): string | undefined {
  const value = appSetting(env, name)?.trim() || undefined;
  if (!/^@Microsoft\.(?:KeyVault|AppConfiguration)\(/i.test(value ?? "")) return value;
  throw new ConfigurationError(
    `${name} is a reference that Azure has not resolved. Check that the app's identity may read what it refers to.`,
  );
}

/** Replaces each `%NAME%` in the value of `key` with the app setting of that name. */
export function expandAppSettings(env: Environment, key: string, value: string): string {
  return value.replaceAll(/%([^%]+)%/g, (_, name: string) => {
    const found = appSetting(env, name);
    if (found !== undefined) return found;
    throw new ConfigurationError(`${key} refers to the app setting ${name}, which is not set.`);
  });
}
