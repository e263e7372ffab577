import type { AppConfig } from "../../hosting/app-config";
import { checkStrandsNoHub, reachHub } from "../../hosting/reach-hub";
import { microsoftHoldsLeases } from "../../ownership/microsoft-leases";
import type { Connection, StorageService } from "../../storage/azure/connection";
import { isFault, tolerating } from "../../storage/errors";
import type { Storage } from "../../storage/port";
import { hasHistoryTable, isMicrosofts } from "../../store/detect-microsoft";
import { formatIn } from "../../store/format";
import { hubNames } from "../../store/names";
import { findHub, type FoundHub } from "../../store/open-hub";
import { errorText } from "../../system/logger";
import { systemRandom } from "../../system/random";
import { checkLayout } from "../../takeover/preconditions";
import { counted } from "../terminal";
import { type Finding, findingsOf, ok, problem, warning } from "./finding";

/**
 * A read and a write, aimed at a resource that does not exist. Storage checks permission first, so
 * "not found" shows that the request is allowed, and nothing changes.
 */
const PROBES: Record<StorageService, (storage: Storage, absent: string) => Promise<unknown>[]> = {
  blob: (storage, absent) => [
    storage.container(absent).list(""),
    storage.container(absent).put("probe", new Uint8Array()),
  ],
  queue: (storage, absent) => [storage.queue(absent).receive(1, 1), storage.queue(absent).send("probe")],
  table: (storage, absent) => [
    storage.table(absent).get("probe", "probe"),
    storage.table(absent).write("probe", { kind: "insert", rowKey: "probe", columns: {} }),
  ],
};

export async function checkStorage(config: AppConfig): Promise<Finding[]> {
  const hub = reachHub(config);
  const { connection, trackingConnection: tracking } = hub;
  const services = await Promise.all([
    ...(["blob", "queue", "table"] as const).map((service) => probe(connection, hub.storage, service)),
    ...(tracking ? [probe(tracking, hub.trackingStorage, "table")] : []),
  ]);
  if (services.some(({ level }) => level !== "ok")) return services;
  const found = findHub(hub);
  if (tracking && (await keepsBlobsInTrackingStore(await found))) {
    const blobs = await probe(tracking, hub.trackingStorage, "blob");
    services.push(blobs);
    if (blobs.level !== "ok") return services;
  }
  return [...services, ...(await findingsOf("task hub", async () => checkHub(config, await found)))];
}

/** Microsoft's engine does, and Perdure does not. */
async function keepsBlobsInTrackingStore(hub: FoundHub): Promise<boolean> {
  return hub.row ? hub.row.columns.TakenOver === true : hasHistoryTable(hub);
}

async function probe(connection: Connection, storage: Storage, service: StorageService): Promise<Finding> {
  const check = `${service} service`;
  try {
    const requests = PROBES[service](storage, `perduredoctor${systemRandom.id()}`);
    await Promise.all(requests.map((request) => tolerating(request, "notFound")));
    return ok(check, `${connection.settingName} may read and write.`);
  } catch (error) {
    // A refusal's own message names the role or the key.
    if (!isFault(error, "unavailable")) return problem(check, errorText(error));
    const isEmulator =
      "connectionString" in connection && /UseDevelopmentStorage/i.test(connection.connectionString);
    return isEmulator
      ? warning(check, errorText(error), "Start Azurite, or run perdure start, which starts it.")
      : problem(
          check,
          errorText(error),
          "Check the account's name, its firewall and this machine's network.",
        );
  }
}

async function checkHub(config: AppConfig, hub: FoundHub): Promise<Finding[]> {
  await checkStrandsNoHub(config, hub);
  const { settings, storage, row } = hub;
  const check = "task hub";
  const names = hubNames(settings);
  const findings: Finding[] = [];
  if (row && formatIn(row, settings)) {
    findings.push(ok(check, `${settings.hubName} exists and suits these settings.`));
  } else if (await isMicrosofts(hub)) {
    await checkLayout(hub);
    const message = `Microsoft's engine wrote ${settings.hubName}, and the first start will take it over.`;
    findings.push(
      warning(
        check,
        message,
        "Run perdure takeover --check first, to see whether every instance would continue.",
      ),
    );
  } else {
    findings.push(ok(check, `${settings.hubName} does not exist yet. The first start creates it.`));
  }
  if (await microsoftHoldsLeases(hub)) {
    const fix = "Stop that app before Perdure starts, or use another hubName.";
    findings.push(warning(check, "An app on Microsoft's engine is working on this hub.", fix));
  }
  const setAside = {
    [names.unreadableQueue]:
      "Workers could not read them, or a schema refused them. Find their sender, then clear the queue.",
    [`${names.wakeQueue}-poison`]:
      "The host could not deliver these wakes, and PerdureRescue has yet to replace them. If they stay, look for errors in the log.",
  };
  for (const [queue, fix] of Object.entries(setAside)) {
    const length = await tolerating(storage.queue(queue).length(), "notFound");
    if (length) findings.push(warning(check, `The queue ${queue} holds ${counted(length, "message")}.`, fix));
  }
  return findings;
}
