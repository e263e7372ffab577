import { spawnSync } from "node:child_process";
import { foldName } from "../config/app-settings";
import { ConfigurationError, quote } from "../config/configuration-error";

/** The app settings that infra/main.bicep gives the app, and the outputs that repeat them. */
const OUTPUTS = {
  AzureWebJobsStorage__blobServiceUri: "STORAGE_BLOB_URI",
  AzureWebJobsStorage__queueServiceUri: "STORAGE_QUEUE_URI",
  AzureWebJobsStorage__tableServiceUri: "STORAGE_TABLE_URI",
  AzureWebJobsStorage__tenantId: "STORAGE_TENANT_ID",
  // The hub's name, where host.json has none.
  WEBSITE_SITE_NAME: "FUNCTION_APP_NAME",
};
const OF_THE_CONNECTION = /^(?:connectionstrings:|customconnstr_)?(?:azurewebjobs){1,2}storage(?::|$)/;

/** Points this process at the app that `azd up` deployed, in place of what local.settings.json describes. */
export function useAzdEnvironment(name: string): void {
  const values = readAzdValues(name);
  const missing = Object.values(OUTPUTS).find((output) => !values[output]);
  if (missing) {
    throw new ConfigurationError(
      `The azd environment ${quote(name)} has no ${missing}. Run "azd provision" for it, or ` +
        '"azd env refresh" if it was provisioned elsewhere.',
    );
  }
  const { env } = process;
  // The shell's overrides of host.json are not the deployed app's, and could name another hub or connection.
  for (const setting of Object.keys(env)) {
    if (foldName(setting).startsWith("azurefunctionsjobhost:")) delete env[setting];
  }
  Object.assign(env, values);
  // A connection string that is left in the shell would win over these.
  for (const setting of Object.keys(env)) {
    if (OF_THE_CONNECTION.test(foldName(setting))) delete env[setting];
  }
  for (const [setting, output] of Object.entries(OUTPUTS)) env[setting] = values[output];
  // The roles went to whoever azd is signed in as. The default chain would try other sign-ins first.
  env.AZURE_TOKEN_CREDENTIALS ||= "AzureDeveloperCliCredential";
}

function readAzdValues(name: string): Record<string, string | undefined> {
  const args = ["env", "get-values", `--environment=${name}`, "--output=json", "--no-prompt"];
  const { error, status, stdout, stderr } = spawnSync("azd", args, { encoding: "utf8" });
  if (error) {
    throw new ConfigurationError(`--environment needs the Azure Developer CLI, azd: ${error.message}`);
  }
  const failure = `azd gave no values for the environment ${quote(name)}.`;
  if (status !== 0) throw new ConfigurationError(failure, `${stderr}${stdout}`.trim());
  try {
    return JSON.parse(stdout) as Record<string, string>;
  } catch {
    // The parser's own message quotes the text, which may hold a key.
    throw new ConfigurationError(`${failure} Its answer is not JSON.`);
  }
}
