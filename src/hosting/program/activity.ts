import type { FunctionHandler } from "@azure/functions";
import { emittedJson } from "../../api/emitted-values";
import { inputOf, parse } from "../../api/input-checks";
import { fromJson, toJson } from "../../api/values";
import { type DurableFunction, isDurableClientInput } from "../../registration/registry";
import type { ActivityCode } from "../../worker/program";
import { type BindingLists, withBindings } from "../bindings/bindings";
import { functionTable, RETURN_BINDING } from "../core/function-table";
import { type FunctionServices, supplyClients } from "../core/services";
import { createContext } from "./durable-context";

/** All but the durable client inputs. */
export function bindingsOf({
  extraInputs = [],
  extraOutputs = [],
  ...registered
}: DurableFunction): BindingLists {
  return {
    inputs: extraInputs.filter((input) => !isDurableClientInput(input)),
    outputs: [
      ...extraOutputs,
      ...(registered.return ? [{ ...registered.return, name: RETURN_BINDING }] : []),
    ],
  };
}

export function activityCode(activity: DurableFunction, services: FunctionServices): ActivityCode {
  const { name, trigger, input: schema } = activity;
  const bindings = bindingsOf(activity);
  const clientInputs = activity.extraInputs?.filter(isDurableClientInput) ?? [];

  return async ({
    input: json,
    instanceId,
    runId,
    version,
    attempt,
    idempotencyKey,
    signal,
    emit: emitJson,
    traceParent,
    onBegin,
  }) => {
    const input = schema ? await parse(schema, fromJson(json), inputOf(name)) : fromJson(json);
    // The task may have been given up while an async schema ran.
    if (schema) signal.throwIfAborted();
    const triggerMetadata = {
      instanceId,
      get data() {
        return camelCaseKeys(schema ? fromJson(json) : input);
      },
    };
    const init = { triggerMetadata, traceContext: traceParent === undefined ? undefined : { traceParent } };
    const context = createContext(activity, services.logger, { instanceId, version }, init);
    const emit = (value: unknown): void => emitJson?.(emittedJson(value));
    const delivery = { attempt, idempotencyKey, signal, emit };
    Object.assign(context, delivery, { df: { instanceId, version, ...delivery } });
    await supplyClients(context, clientInputs, services, { instanceId, runId });

    const scope = {
      functionName: name,
      sources: [{ instanceId, data: input, [trigger.name]: input }, input],
    };
    let resultJson: string | undefined;
    await withBindings({ storage: services.storageBindings, scope, context, ...bindings }, async () => {
      onBegin?.();
      const result = await functionTable.hooks.invoke(activity.handler as FunctionHandler, [input], context);
      // Serialised here, so that a call that fails or has timed out writes no outputs.
      resultJson = toJson(
        Buffer.isBuffer(result) ? result.toString("base64") : result,
        `The result of "${name}"`,
      );
      if (bindings.outputs.length > 0) signal.throwIfAborted();
      return result;
    });
    return resultJson;
  };
}

/** `@azure/functions` does this to all trigger metadata. */
function camelCaseKeys(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(camelCaseKeys);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key.charAt(0).toLowerCase() + key.slice(1),
      camelCaseKeys(item),
    ]),
  );
}
