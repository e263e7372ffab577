export interface Schedules {
  list(): Promise<unknown[]>;
}
