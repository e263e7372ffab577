export const workloads = ["schemas", "schemas-badStart"];

export const mutations = {
  "a-bad-event-is-dropped": { file: "step/orchestration/inputs", from: "if (refusal)", to: "if (false)" },
  "a-bad-child-is-not-started": { file: "step/orchestration/inputs", from: "if (!failure)", to: "if (true)" },
  "a-refused-start-runs-no-code": { file: "replay/orchestrator", from: "if (refusal)", to: "if (false)" },
  "replay-gets-the-schemas-output": {
    file: "store/event-rows",
    from: /PerdureParsed: event.parsed,/g,
    to: "",
  },
};
