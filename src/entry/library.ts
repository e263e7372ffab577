import * as functions from "@azure/functions";
import { refuseV3Library } from "../registration/v3-model";
import { firstCopy } from "./first-copy";

// What importing the package runs. Its types are those of ../index.ts.

refuseV3Library();
const copy = firstCopy();
copy.functionsApp().useFunctionsApp(functions.app);

// Plain properties, which a test can stub. They are listed because Node reads an ES import's names from this text.
export const {
  AggregatedError,
  app,
  CallbackTimeoutError,
  CanceledError,
  compareVersions,
  createClient,
  defineEvent,
  defineUpdate,
  DummyEntityContext,
  DummyOrchestrationContext,
  DurableError,
  DurableLock,
  entity,
  EntityId,
  EntityStateResponse,
  EventTimeoutError,
  getClient,
  getSignal,
  input,
  LockingRulesViolationError,
  LockState,
  ManagedIdentityTokenSource,
  NonRetriableError,
  NoResultError,
  OrchestrationRuntimeStatus,
  orchestrator,
  RequestError,
  UnconfirmedError,
  RetryOptions,
  TaskFailedError,
  trigger,
  UpdateFailedError,
  UpdateTimeoutError,
} = copy.library();
