/** Every quarter of an hour. Each sweep may start an instance, and is needed only after rare faults. */
export const SWEEP_SCHEDULE = "0 */15 * * * *";
