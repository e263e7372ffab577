import type { VNode } from "preact";
import { useErrorBoundary } from "preact/hooks";
import type { FunctionsJson } from "../../json/functions";
import { asApiError } from "../api/errors";
import { hubKey, keyQuestion, signOut } from "../api/key";
import { read } from "../api/request";
import { useLoad } from "../api/use-poll";
import { EntitiesPage } from "../entities/entities-page";
import { EntityPage } from "../entities/entity-page";
import { OpenDialog } from "../forms/modal";
import { HealthPage } from "../health/health-page";
import { LimitsPage } from "../limits/limits-page";
import { SchedulesPage } from "../schedules/schedules-page";
import { InstancePage } from "../instance/instance-page";
import { InstancesPage } from "../instances/instances-page";
import { useShared } from "../shared";
import { Callout } from "../ui/layout";
import { ReadTrouble } from "../ui/liveness";
import { Notices } from "./notices";
import { useScrollPlace } from "./place";
import { SignIn } from "./sign-in";
import { addressOf, visit, type Visit } from "./visit";

const SECTIONS = ["Instances", "Entities", "Limits", "Schedules", "Health"];

export function App(): VNode {
  const here = useShared(visit);
  const question = useShared(keyQuestion);
  const functions = useLoad((signal) => read<FunctionsJson>("functions", { signal }), []);
  return (
    <>
      <TopBar section={here.parts[0]} hubName={functions.value?.taskHub} />
      <main>
        {!question && <ReadTrouble poll={functions} />}
        {functions.value && <Page key={here.id} here={here} functions={functions.value} />}
      </main>
      <OpenDialog />
      {question && <SignIn wasRefused={question.wasRefused} />}
      <Notices />
    </>
  );
}

function TopBar({ section, hubName }: { section: string | undefined; hubName: string | undefined }): VNode {
  const current = SECTIONS.find((title) => title.toLowerCase() === section) ?? "Instances";
  const hasKey = useShared(hubKey) !== null;
  return (
    <header class="top-bar">
      <span class="brand">
        <img src={new URL("icon.svg", import.meta.url).href} alt="" width="22" height="22" />
        Perdure
      </span>
      <nav aria-label="Sections">
        {SECTIONS.map((title) => (
          <a href={addressOf([title.toLowerCase()])} aria-current={title === current ? "page" : undefined}>
            {title}
          </a>
        ))}
      </nav>
      {hubName && (
        <span class="hub-name">
          Task hub <strong>{hubName}</strong>
        </span>
      )}
      {hubName && hasKey && <button onClick={signOut}>Sign out</button>}
    </header>
  );
}

function Page({ here, functions }: { here: Visit; functions: FunctionsJson }): VNode {
  useScrollPlace();
  const [fault]: [unknown, unknown] = useErrorBoundary();
  if (fault)
    return (
      <Callout tone="bad" title="This page could not be drawn">
        {asApiError(fault).message}
      </Callout>
    );
  const [section, name, key = ""] = here.parts;
  switch (section) {
    case "entities":
      return name ? (
        <EntityPage entity={{ name, key }} />
      ) : (
        <EntitiesPage query={here.query} functions={functions} />
      );
    case "limits":
      return <LimitsPage />;
    case "schedules":
      return <SchedulesPage />;
    case "health":
      return <HealthPage />;
    default:
      return name ? (
        <InstancePage instanceId={name} />
      ) : (
        <InstancesPage query={here.query} functions={functions} />
      );
  }
}
