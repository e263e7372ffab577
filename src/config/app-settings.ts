import { ConfigurationError } from "./configuration-error";

/** App settings, as in `process.env`. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** The form in which the Functions host compares names: case is ignored, and `__` stands for `:`. */
export function foldName(name: string): string {
  return name.toLowerCase().replaceAll("__", ":");
}

/** How `env` spells an app setting, preferring the exact name. An empty setting counts as absent. */
export function spellingOf(env: Environment, name: string): string | undefined {
  const folded = foldName(name);
  const spellings = Object.keys(env).filter((candidate) => foldName(candidate) === folded && env[candidate]);
  return spellings.includes(name) ? name : spellings[0];
}

export function appSetting(env: Environment, name: string): string | undefined {
  const spelling = spellingOf(env, name);
  return spelling === undefined ? undefined : env[spelling];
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
