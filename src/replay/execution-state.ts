import type { BacklogArrived, CancelRequested, ExecutionStarted, UpdateReceived } from "../model/history";
import type { Answer, Waiter } from "./action-tracker";
import type { Stop } from "./rewind";

export type Deliverable = Answer | ExecutionStarted | BacklogArrived | CancelRequested | UpdateReceived;

export type Status =
  /** Arrivals go to the code. */
  | "running"
  /** Arrivals are deferred until it is resumed. */
  | "suspended"
  /** The ending is in history. Arrivals are deferred, in case it is rewound. */
  | "ended";

/** How far a rewind has got. */
export type Rewinding =
  /** The code is stopped at the cut until the marker comes. The rows between them are abandoned. */
  | { readonly stage: "abandoning"; readonly stop: Stop; readonly lock?: never }
  /** Past the marker. The failure gave up the code's locks, so all else is deferred until they are granted again. */
  | { readonly stage: "relocking"; readonly stop: Stop | undefined; readonly lock: Waiter };
