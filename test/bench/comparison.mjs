import { SCENARIOS } from "./scenarios.mjs";
import { medians } from "./statistics.mjs";

/**
 * Groups the saved scenarios so that engines stand side by side only at the same size and delay. Each group
 * has `engines`, with median figures by engine, `speed`, which is higher for the quicker one, and `rounds`,
 * the speed of each run.
 */
export function compare({ measurements }) {
  const groups = new Map();
  for (const { subject, runs } of measurements.filter(({ subject }) => subject.name in SCENARIOS)) {
    const { name, engine, size, delayMs } = subject;
    const key = `${name} ${size} ${delayMs}`;
    if (!groups.has(key)) groups.set(key, { name, scenario: SCENARIOS[name], size, delayMs, engines: {} });
    groups.get(key).engines[engine] = withSpeed(runs, size);
  }
  for (const { scenario, size, delayMs, engines } of groups.values()) {
    const microsoft = groups.get(`${scenario.against} ${size} ${delayMs}`)?.engines.microsoft;
    if (microsoft) engines.microsoft = microsoft;
  }
  const order = Object.keys(SCENARIOS);
  return [...groups.values()]
    .filter(({ engines }) => engines.perdure)
    .toSorted(
      (a, b) => a.delayMs - b.delayMs || order.indexOf(a.name) - order.indexOf(b.name) || a.size - b.size,
    );
}

export function withSpeed(runs, size) {
  const speedOf = ({ medianMs, elapsedMs }) => (medianMs ? 1000 / medianMs : (size * 1000) / elapsedMs);
  const figures = medians(runs);
  return { ...figures, speed: speedOf(figures), rounds: runs.map(speedOf) };
}

/** Perdure's speed as a multiple of Microsoft's engine's, in each round of `groups` that both ran. */
export function ratiosByRound(groups) {
  return groups.flatMap(({ engines: { perdure, microsoft } }) =>
    (microsoft?.rounds ?? []).slice(0, perdure.rounds.length).map((speed, at) => perdure.rounds[at] / speed),
  );
}

/** For each delay, one group a scenario: the largest that both engines ran, or else Perdure's smallest. */
export function headlines(groups) {
  const byDelay = new Map();
  for (const group of groups) {
    if (!byDelay.has(group.delayMs)) byDelay.set(group.delayMs, new Map());
    const chosen = byDelay.get(group.delayMs);
    if (group.engines.microsoft || !chosen.has(group.name)) chosen.set(group.name, group);
  }
  return [...byDelay].map(([delayMs, chosen]) => ({
    heading: delayHeading(delayMs),
    groups: [...chosen.values()],
  }));
}

export const delayHeading = (delayMs) => (delayMs === 0 ? "On Azurite" : `With ${delayMs} ms added`);

/** Three significant digits. */
export const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const speedText = ({ medianMs, speed }) =>
  medianMs ? `${rounded(medianMs)} ms` : `${rounded(speed)}/s`;
