import { isUtf8 } from "node:buffer";
import type { FunctionInput } from "@azure/functions";
import { resolveConnection } from "../../config/connections";
import { createAzureStorage } from "../../storage/azure/azure-storage";
import { ByName } from "../../storage/by-name";
import { creatingIfMissing, tolerating } from "../../storage/errors";
import type { Container } from "../../storage/port";
import type { AppConfig } from "../app-config";
import { parseIfJson, type StorageBindings } from "./bindings";
import { type BindingScope, type Escape, expand } from "./expressions";
import { escapeForFilter, TableBindings } from "./table-bindings";

/** Serves bindings from the storage accounts that they name. Outputs create what is missing. */
export function createAzureBindings({ settings, env }: AppConfig): StorageBindings {
  const accounts = new ByName((name) => {
    const connection = resolveConnection(name, env);
    return { storage: createAzureStorage(connection), tables: new TableBindings(connection) };
  });

  function resolve(binding: FunctionInput, scope: BindingScope) {
    const option = (name: string, escape?: Escape): string | undefined => {
      const template = binding[name];
      return typeof template === "string" ? expand(template, scope, env, escape) : undefined;
    };
    const required = (name: string): string => {
      const value = option(name);
      if (value) return value;
      throw new Error(`The ${binding.type} binding of "${scope.functionName}" needs a ${name}.`);
    };
    const connectionName = typeof binding.connection === "string" && binding.connection;
    const { storage, tables } = accounts.get(connectionName || "AzureWebJobsStorage");
    const blob = (): [Container, string] => {
      const [container = "", ...name] = required("path").split("/");
      return [storage.container(container), name.join("/")];
    };
    const keys = () => ({ partitionKey: option("partitionKey"), rowKey: option("rowKey") });
    return { storage, tables, option, required, blob, keys };
  }

  return {
    async read(input, scope) {
      const { tables, option, required, blob, keys } = resolve(input, scope);
      if (input.type.toLowerCase() === "table") {
        const take = Number(input.take) || Infinity;
        return tables.read(required("tableName"), {
          ...keys(),
          filter: option("filter", escapeForFilter),
          take,
        });
      }
      const [container, name] = blob();
      const found = await tolerating(container.get(name), "notFound");
      if (!found) return undefined;
      const bytes = Buffer.from(found.content);
      return input.dataType === "binary" || !isUtf8(bytes)
        ? bytes
        : parseIfJson(new TextDecoder().decode(bytes));
    },

    async write(output, value, scope) {
      const { storage, tables, required, blob, keys } = resolve(output, scope);
      const type = output.type.toLowerCase();
      if (type === "blob") {
        const [container, name] = blob();
        await creatingIfMissing(container, () => container.put(name, toBytes(value)));
        return;
      }
      const items = [typeof value === "string" && type === "table" ? parseIfJson(value) : value].flat();
      if (type === "table") return tables.write(required("tableName"), keys(), items);
      const queue = storage.queue(required("queueName").toLowerCase());
      const encoding = settings.hostQueues.messageEncoding === "base64" ? "base64" : "utf8";
      for (const item of items)
        await creatingIfMissing(queue, () => queue.send(toBytes(item).toString(encoding)));
    },
  };
}

function toBytes(value: unknown): Buffer {
  if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
  if (value instanceof ArrayBuffer) return Buffer.from(value);
  return Buffer.from(typeof value === "string" ? value : JSON.stringify(value ?? null));
}
