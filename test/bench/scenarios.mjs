const sumTo = (size) => (size * (size + 1)) / 2;
const count = (size) => size.toLocaleString("en");

const orchestrations = {
  label: "Five-step runs, 100 in flight",
  title: (size) => `${count(size)} five-step runs`,
  unit: "run",
  size: 1000,
  warmUpSize: 25,
  result: (size) => size * 5,
};

const latency = {
  label: "Start to result, three steps",
  title: (size) => `Start to result, median of ${count(size)}`,
  unit: "run",
  size: 100,
  warmUpSize: 25,
  /** The app is idle for this long before each run. */
  pauseMs: 100,
  result: (size) => size * 3,
};

const chain = {
  label: "Chain of activities",
  title: (size) => `Chain of ${count(size)} activities`,
  unit: "step",
  size: 1000,
  warmUpSize: 100,
  result: (size) => size,
};

/** The workloads that both engines run. `result` is what a correct run gives. */
export const COMMON_SCENARIOS = {
  orchestrations,
  latency,
  chain,
  fanOut: {
    label: "Fan-out and fan-in",
    title: (size) => `Fan-out and fan-in of ${count(size)}`,
    unit: "activity",
    size: 5000,
    warmUpSize: 200,
    result: sumTo,
  },
  events: {
    label: "Events to one instance",
    title: (size) => `${count(size)} events to one instance`,
    unit: "event",
    size: 5000,
    warmUpSize: 200,
    result: sumTo,
  },
  signals: {
    label: "Signals to one entity",
    title: (size) => `${count(size)} signals to one entity`,
    unit: "signal",
    size: 20_000,
    warmUpSize: 500,
    result: sumTo,
  },
};

/** Those that Microsoft's engine does not run are reported apart. */
export const SCENARIOS = {
  ...COMMON_SCENARIOS,
  pipelined: {
    ...chain,
    label: "Chain of pipelined activities",
    title: (size) => `Chain of ${count(size)} pipelined activities`,
    engines: ["perdure", "floor"],
    /** The scenario whose runs on Microsoft's engine this one is compared with. */
    against: "chain",
  },
  // With `fromOutside`, a process that is only a client runs the workload of that name.
  outsideOrchestrations: { ...orchestrations, engines: ["perdure"], fromOutside: "orchestrations" },
  outsideLatency: { ...latency, engines: ["perdure"], fromOutside: "latency" },
};

export const STYLES = ["generator", "async"];
export const STYLED_SCENARIOS = ["orchestrations", "latency", "chain", "pipelined", "fanOut", "events"];

export const IN_FLIGHT = 100;

export const ENGINES = { microsoft: "Microsoft's engine", perdure: "Perdure", floor: "Storage floor" };
