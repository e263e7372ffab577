import type { FunctionHandler, FunctionInput } from "@azure/functions";
import type * as types from "./client-handlers";
import { getClient } from "./from-context";
import { functionsApp } from "./functions-app";
import { durableClient } from "./input";
import { isDurableClientInput } from "./registry";

// Each registers a function as its namesake in `@azure/functions` does, and hands the handler a client.

export function http(functionName: string, options: types.HttpDurableClientOptions): void {
  functionsApp.http(functionName, withClient(options));
}

export function timer(functionName: string, options: types.TimerDurableClientOptions): void {
  functionsApp.timer(functionName, withClient(options));
}

export function storageBlob(functionName: string, options: types.StorageBlobDurableClientOptions): void {
  functionsApp.storageBlob(functionName, withClient(options));
}

export function storageQueue(functionName: string, options: types.StorageQueueDurableClientOptions): void {
  functionsApp.storageQueue(functionName, withClient(options));
}

export function serviceBusQueue(
  functionName: string,
  options: types.ServiceBusQueueDurableClientOptions,
): void {
  functionsApp.serviceBusQueue(functionName, withClient(options));
}

export function serviceBusTopic(
  functionName: string,
  options: types.ServiceBusTopicDurableClientOptions,
): void {
  functionsApp.serviceBusTopic(functionName, withClient(options));
}

export function eventHub(functionName: string, options: types.EventHubDurableClientOptions): void {
  functionsApp.eventHub(functionName, withClient(options));
}

export function eventGrid(functionName: string, options: types.EventGridDurableClientOptions): void {
  functionsApp.eventGrid(functionName, withClient(options));
}

export function cosmosDB(functionName: string, options: types.CosmosDBDurableClientOptions): void {
  functionsApp.cosmosDB(functionName, withClient(options));
}

export function generic(functionName: string, options: types.DurableClientOptions): void {
  functionsApp.generic(functionName, withClient(options));
}

type WithPlainHandler<Options> = Options extends unknown
  ? Omit<Options, "handler"> & { handler: FunctionHandler }
  : never;

function withClient<Options extends { handler: types.DurableClientHandler; extraInputs?: FunctionInput[] }>(
  options: Options,
): WithPlainHandler<Options> {
  const { handler, extraInputs = [] } = options;
  const plainHandler: FunctionHandler = (trigger, context) => handler(trigger, getClient(context), context);
  return {
    ...(options as object),
    extraInputs: extraInputs.some(isDurableClientInput) ? extraInputs : [...extraInputs, durableClient()],
    handler: plainHandler,
  } as unknown as WithPlainHandler<Options>;
}
