import type { Connection } from "../storage/azure/connection";
import { appSetting, type Environment, foldName, resolvedAppSetting, spellingOf } from "./app-settings";
import { ConfigurationError, quote } from "./configuration-error";
import { describeCredential } from "./credentials";
import { detectPlan } from "./plan";
import { readServiceUris } from "./service-uris";

const NAMES_AN_ACCOUNT = /(?:^|;)\s*(?:AccountName|(?:Blob|Queue|Table)Endpoint|UseDevelopmentStorage)\s*=/i;

/** The app settings that make up one connection. */
interface Match {
  /** The name or prefix, as the environment spells it. */
  readonly settingName: string;
  /** The same without the marks that App Service and `func` put before connection strings. */
  readonly bindingName: string;
}

/** Finds the connection called `name`: a connection string, or else identity settings with that prefix. */
export function resolveConnection(name: string, env: Environment): Connection {
  const match = findConnection(name, env);
  if (!match) {
    throw new ConfigurationError(
      `There is no storage connection named ${quote(name)}. Set the app setting of that name to a ` +
        "connection string, or add __accountName to the name to use an identity.",
    );
  }
  const { settingName } = match;
  if (appSetting(env, settingName) === undefined) {
    return {
      settingName,
      serviceUris: readServiceUris(settingName, env),
      credential: describeCredential(settingName, env),
    };
  }
  const connectionString = resolvedAppSetting(env, settingName) ?? "";
  if (NAMES_AN_ACCOUNT.test(connectionString)) return { settingName, connectionString };
  throw new ConfigurationError(
    `${settingName} is not a storage connection string: it has no AccountName, service endpoint or ` +
      `UseDevelopmentStorage. To use an identity, remove it and set ${settingName}__accountName.`,
  );
}

export function hasConnection(name: string, env: Environment): boolean {
  return findConnection(name, env) !== undefined;
}

/**
 * The `connection` of a trigger that must watch the same account as `resolveConnection(name, env)`.
 * Where no setting matches, as in a build, it is `name`, which the host looks up in the same order.
 */
export function triggerConnectionName(name: string, env: Environment): string {
  return findConnection(name, env)?.bindingName ?? name;
}

/** A warning if a wake may go unseen: the host's queue trigger puts `accountName` first, and scaling has limits. */
export function triggerAccountWarning(name: string, env: Environment): string | undefined {
  const prefix = findConnection(name, env)?.settingName;
  if (prefix === undefined || appSetting(env, prefix) !== undefined) return undefined;
  const isFederated = /^\s*managedidentityasfederatedidentity\s*$/i.test(
    appSetting(env, `${prefix}__credential`) ?? "",
  );
  if (isFederated && ["flexConsumption", "consumption"].includes(detectPlan(env))) {
    return (
      `On this plan Azure does not scale by a trigger in another tenant, so work on ${prefix} starts no ` +
      "instance. Keep the task hub in the app's own tenant, or keep an instance always ready."
    );
  }
  const accountName = appSetting(env, `${prefix}__accountName`)?.trim().toLowerCase();
  const uri = appSetting(env, `${prefix}__queueServiceUri`)?.trim().toLowerCase();
  const watched = `https://${accountName}.queue.core.windows.net`;
  if (!accountName || !uri || uri.replace(/\/$/, "") === watched) return undefined;
  return (
    `The host watches ${watched} for work, but Perdure sends it to ${prefix}__queueServiceUri. ` +
    `Remove ${prefix}__accountName and set all three service URIs.`
  );
}

/** Searches in the Functions host's order, so that the engine and the host agree on the account. */
function findConnection(name: string, env: Environment): Match | undefined {
  for (const bindingName of [`AzureWebJobs${name}`, name]) {
    for (const mark of ["ConnectionStrings:", "CUSTOMCONNSTR_", ""]) {
      const candidate = mark + bindingName;
      const settingName = spellingOf(env, candidate) ?? findPrefix(env, candidate);
      if (settingName) return { settingName, bindingName: mark ? bindingName : settingName };
    }
  }
  return undefined;
}

function findPrefix(env: Environment, prefix: string): string | undefined {
  const folded = `${foldName(prefix)}:`;
  const member = Object.keys(env).find((name) => env[name] && foldName(name).startsWith(folded));
  return member
    ?.split(/__|:/)
    .slice(0, folded.split(":").length - 1)
    .join("__");
}
