import { joinNodeWorker } from "./hosting/node-worker";

export * as app from "./registration/app";
export * from "./registration/client-handlers";
export * from "./api/client";
export type * from "./api/bulk";
export type * from "./api/entity-listing";
export type * from "./api/listing";
export type { TagChanges, Tags } from "./api/tags";
export * from "./registration/dummy-contexts";
export { defineEvent, defineUpdate } from "./registration/events";
export * from "./registration/from-context";
export * as input from "./registration/input";
export * from "./api/programming-model";
export { type Refusal, RequestError, UnconfirmedError } from "./api/request-error";
export * as trigger from "./registration/trigger";
export { entity, orchestrator } from "./registration/v3-model";
export { createClient } from "./hosting/outside/create-client";

joinNodeWorker();
