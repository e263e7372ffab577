export const workloads = ["schemas", "schemas-badStart"];

export const mutations = {
  "a-bad-event-reaches-no-wait": {
    file: "step/orchestration/inputs",
    from: "if (!refusal)",
    to: "if (true)",
  },
  "a-bad-event-is-set-aside": { file: "worker/kinds/orchestration", from: "of refusedEvents", to: "of []" },
  "a-bad-child-is-not-started": { file: "step/orchestration/inputs", from: "if (!failure)", to: "if (true)" },
  "a-refused-start-runs-no-code": { file: "replay/orchestrator", from: "if (refusal)", to: "if (false)" },
  "replay-gets-the-schemas-output": {
    file: "store/event-rows",
    from: /PerdureParsed: event.parsed,/g,
    to: "",
  },
};
