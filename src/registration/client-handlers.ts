/* oxlint-disable typescript/no-explicit-any -- a generic trigger takes and gives `any`, as in durable-functions */
import type * as functions from "@azure/functions";
import type { DurableClient } from "../api/client";

export interface DurableClientInput extends functions.FunctionInput {
  type: "durableClient";
}

/** A function's usual handler, with the client as its second argument. */
type ClientHandler<Trigger, Result = unknown> = (
  trigger: Trigger,
  client: DurableClient,
  context: functions.InvocationContext,
) => functions.FunctionResult<Result>;

type WithHandler<Options, Handler> = Omit<Options, "handler"> & { handler: Handler };

export type DurableClientHandler = ClientHandler<any, any>;
export type HttpDurableClientHandler = ClientHandler<
  functions.HttpRequest,
  functions.HttpResponseInit | functions.HttpResponse
>;
export type TimerDurableClientHandler = ClientHandler<functions.Timer>;
export type StorageBlobDurableClientHandler = ClientHandler<unknown>;
export type StorageQueueDurableClientHandler = ClientHandler<unknown>;
export type ServiceBusQueueDurableClientHandler = ClientHandler<unknown>;
export type ServiceBusTopicDurableClientHandler = ClientHandler<unknown>;
export type EventHubDurableClientHandler = ClientHandler<unknown>;
export type EventGridDurableClientHandler = ClientHandler<functions.EventGridEvent>;
export type CosmosDBDurableClientHandler = ClientHandler<unknown[]>;

export type DurableClientOptions = WithHandler<functions.FunctionOptions, DurableClientHandler>;
export type HttpDurableClientOptions = WithHandler<functions.HttpFunctionOptions, HttpDurableClientHandler>;
export type TimerDurableClientOptions = WithHandler<
  functions.TimerFunctionOptions,
  TimerDurableClientHandler
>;
export type StorageBlobDurableClientOptions = WithHandler<
  functions.StorageBlobFunctionOptions,
  StorageBlobDurableClientHandler
>;
export type StorageQueueDurableClientOptions = WithHandler<
  functions.StorageQueueFunctionOptions,
  StorageQueueDurableClientHandler
>;
export type ServiceBusQueueDurableClientOptions = WithHandler<
  functions.ServiceBusQueueFunctionOptions,
  ServiceBusQueueDurableClientHandler
>;
export type ServiceBusTopicDurableClientOptions = WithHandler<
  functions.ServiceBusTopicFunctionOptions,
  ServiceBusTopicDurableClientHandler
>;
export type EventHubDurableClientOptions = WithHandler<
  functions.EventHubFunctionOptions,
  EventHubDurableClientHandler
>;
export type EventGridDurableClientOptions = WithHandler<
  functions.EventGridFunctionOptions,
  EventGridDurableClientHandler
>;
export type CosmosDBv3DurableClientOptions = WithHandler<
  functions.CosmosDBv3FunctionOptions,
  CosmosDBDurableClientHandler
>;
export type CosmosDBv4DurableClientOptions = WithHandler<
  functions.CosmosDBv4FunctionOptions,
  CosmosDBDurableClientHandler
>;
export type CosmosDBDurableClientOptions = CosmosDBv3DurableClientOptions | CosmosDBv4DurableClientOptions;
