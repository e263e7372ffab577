/** `GET /functions`: the names of this app's functions. */
export interface FunctionsJson {
  readonly taskHub: string;
  readonly orchestrators: readonly string[];
  readonly activities: readonly string[];
  readonly entities: readonly string[];
}
