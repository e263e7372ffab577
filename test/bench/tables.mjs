import { compare, delayHeading, ratiosByRound, rounded, speedText, withSpeed } from "./comparison.mjs";
import { FAILED_IN_LARGE_HUB, SLOW_ACTIVITY_SLOTS } from "./measurements.mjs";
import { COMMON_SCENARIOS, ENGINES, SCENARIOS } from "./scenarios.mjs";
import { median, medians } from "./statistics.mjs";
import { CASES } from "./virtual/case-list.mjs";

const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;
const duration = (ms) => (ms < 1000 ? `${rounded(ms)} ms` : `${rounded(ms / 1000)} s`);
const times = (ratio) => `${ratio.toFixed(1)}x`;
const distinct = (values) => [...new Set(values)];

function volume(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3);
  return `${rounded(bytes / 1000 ** power)} ${["B", "KB", "MB", "GB"][power]}`;
}

/** The results as pieces of Markdown, by name. One that has not been measured is empty. */
export function tablesOf(results) {
  const groups = compare(results);
  const common = groups.filter(({ name }) => name in COMMON_SCENARIOS);
  const pipelined = groups.filter(({ scenario }) => scenario.against);
  const measured = (name) =>
    results.measurements
      .filter(({ subject }) => subject.name === name)
      .map(({ subject, runs }) => ({ ...subject, ...medians(runs), runs: runs.length }));
  const virtual = (name) => measured("virtual").filter((figures) => CASES[figures.case].table === name);
  return {
    machine: results.machine ? `The machine: ${results.machine}.\n` : "",
    summary: table(summaryRows(common)),
    speed: table(common.map(speedRow)),
    pipelined: table(pipelined.map((group) => ({ ...speedRow(group), Requests: requestsText(group) }))),
    outside: table(groups.filter(({ scenario }) => scenario.fromOutside).map(outsideRow)),
    styles: table(styleRows(results)),
    cost: table(costRows(common.filter(({ delayMs }) => delayMs === common[0].delayMs))),
    requests: table(virtual("requests").map(caseRow)),
    waiting: table(virtual("waiting").map(caseRow)),
    growth: table(virtual("growth").map(caseRow)),
    "start-up": table(measured("startUp").map(startUpRow)),
    more: [
      section("Time per unit, on memory storage", measured("growth").map(growthRow)),
      section("A large hub", measured("largeHub").flatMap(largeHubRows)),
      section(
        `One-second activities, ${SLOW_ACTIVITY_SLOTS} at a time on each worker`,
        measured("workers").map(workersRow),
      ),
    ].join(""),
  };
}

export function writeTables(results) {
  return Object.entries(tablesOf(results))
    .filter(([, text]) => text)
    .map(([name, text]) => `**${name}**\n\n${text}`)
    .join("\n");
}

function section(heading, rows) {
  return rows.length === 0 ? "" : `## ${heading}\n\n${table(rows)}\n`;
}

function table(rows) {
  if (rows.length === 0) return "";
  const columns = distinct(rows.flatMap((row) => Object.keys(row)));
  const lines = [
    columns,
    columns.map(() => "---"),
    ...rows.map((row) => columns.map((column) => row[column] ?? "")),
  ];
  return lines.map((cells) => `| ${cells.join(" | ")} |\n`).join("");
}

/** The median and range over every size and round. */
function summaryRows(groups) {
  return distinct(groups.map(({ scenario }) => scenario)).map((scenario) => {
    const row = { Scenario: scenario.label };
    for (const delayMs of distinct(groups.map((group) => group.delayMs))) {
      const alike = groups.filter((group) => group.scenario === scenario && group.delayMs === delayMs);
      row[delayHeading(delayMs)] = ratioText(ratiosByRound(alike));
    }
    return row;
  });
}

function ratioText(ratios) {
  if (ratios.length === 0) return undefined;
  const range = `${times(Math.min(...ratios))} to ${times(Math.max(...ratios))} in ${ratios.length} rounds`;
  return `**${times(median(ratios))}** (${ratios.length === 1 ? "1 round" : range})`;
}

function speedRow(group) {
  const { microsoft, perdure, floor } = group.engines;
  return {
    Scenario: group.scenario.title(group.size),
    Added: `${group.delayMs} ms`,
    [ENGINES.microsoft]: microsoft && speedText(microsoft),
    [ENGINES.perdure]: speedText(perdure),
    "Against Microsoft's": ratioText(ratiosByRound([group])),
    [ENGINES.floor]: floor && speedText(floor),
    "Share of floor": floor && `${Math.round((100 * perdure.speed) / floor.speed)}%`,
  };
}

function requestsText({ scenario, size, engines }, engine = "perdure") {
  return `${rounded(engines[engine].requests / size)} per ${scenario.unit}`;
}

function outsideRow(group) {
  const { perdure } = group.engines;
  const [slowest, quickest] = [Math.min(...perdure.rounds), Math.max(...perdure.rounds)].map((speed) =>
    speedText({ speed, medianMs: perdure.medianMs && 1000 / speed }),
  );
  return {
    Scenario: group.scenario.title(group.size),
    Added: `${group.delayMs} ms`,
    [ENGINES.perdure]: speedText(perdure),
    Range:
      perdure.rounds.length === 1
        ? "1 round"
        : `${slowest} to ${quickest} in ${perdure.rounds.length} rounds`,
    Requests: requestsText(group),
  };
}

/** A share is between two runs of one round. */
function styleRows({ measurements }) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const ofStyle = (style) => measurements.filter(({ subject }) => subject.style === style);
  return ofStyle("async").flatMap(({ subject: { scenario, size }, runs }) => {
    const other = ofStyle("generator").find(
      ({ subject }) => subject.scenario === scenario && subject.size === size,
    );
    if (!other) return [];
    const [generator, async] = [other.runs, runs].map((each) => withSpeed(each, size));
    const shares = async.rounds
      .slice(0, generator.rounds.length)
      .map((speed, at) => speed / generator.rounds[at]);
    const range = `${percent(Math.min(...shares))} to ${percent(Math.max(...shares))} in ${shares.length} rounds`;
    return {
      Scenario: SCENARIOS[scenario].title(size),
      Generator: speedText(generator),
      Async: speedText(async),
      "Async's share of the speed": `**${percent(median(shares))}** (${range})`,
      "Async's CPU": percent(async.cpuMs / generator.cpuMs),
    };
  });
}

/** At each scenario's largest size. */
function costRows(groups) {
  return [...new Map(groups.map((group) => [group.name, group])).values()].flatMap((group) =>
    ["microsoft", "perdure"]
      .filter((name) => group.engines[name])
      .map((name, index) => ({
        Scenario: index === 0 ? group.scenario.title(group.size) : "",
        Engine: ENGINES[name],
        Requests: requestsText(group, name),
        CPU: duration(group.engines[name].cpuMs),
        "Peak memory": megabytes(group.engines[name].peakBytes),
      })),
  );
}

function caseRow(figures) {
  const { title, columns } = CASES[figures.case];
  return { Case: title(figures.size), ...columns(figures, { duration, rounded, volume }) };
}

function growthRow({ scenario, size, elapsedMs, requests, peakBytes, runs }) {
  return {
    Scenario: SCENARIOS[scenario].title(size),
    "Time per unit": duration(elapsedMs / size),
    "Requests per unit": rounded(requests / size),
    "Peak memory": megabytes(peakBytes),
    Runs: runs,
  };
}

function startUpRow({ readyMs, idleBytes, runs }) {
  return {
    "`perdure start` ready after": duration(readyMs),
    "Resident when idle": megabytes(idleBytes),
    Runs: runs,
  };
}

function largeHubRows(figures) {
  const operations = {
    read: "Read one status",
    query: `Find the ${FAILED_IN_LARGE_HUB} that failed`,
    purge: `Purge those ${FAILED_IN_LARGE_HUB} by filter`,
  };
  return Object.entries(operations).map(([operation, title]) => ({
    Instances: figures.size.toLocaleString("en"),
    Operation: title,
    Time: duration(figures[`${operation}Ms`]),
    Requests: rounded(figures[`${operation}Requests`]),
    Runs: figures.runs,
  }));
}

function workersRow({ workers, size, elapsedMs, runs }) {
  return {
    Activities: size,
    Workers: workers,
    Time: duration(elapsedMs),
    "With every slot always busy": duration(Math.ceil(size / workers / SLOW_ACTIVITY_SLOTS) * 1000),
    Runs: runs,
  };
}
