// `GET /health` gives the report as it is, with 200 whatever its `status`.
export type {
  Health as HealthJson,
  PartitionHealth as PartitionJson,
  Problem as ProblemJson,
  QueueState as QueueJson,
  RunsOnHold as OnHoldJson,
  Standby as StandbyJson,
  WorkerHealth as WorkerJson,
} from "../../model/health";
