export interface ProgressClient {
  watch(instanceId: string): AsyncIterable<unknown>;
}
