import type * as df from "../../../dist/src/index";

declare const client: df.DurableClient;
declare const approved: df.DefinedEvent<boolean>;
declare const moved: df.DefinedEvent<string, Date>;
declare const poked: df.DefinedEvent<void>;
declare const plain: df.EntityId;
declare const account: df.RegisteredEntity<
  { balance: number },
  { deposit: df.OperationTypes<number, void>; close: df.OperationTypes<undefined, void> }
>;

export async function typedEvents(): Promise<void> {
  await client.raiseEvent("id", approved, true);
  await client.raiseEvent("id", moved, "2030-01-01", { taskHubName: "Other" });
  await client.raiseEvent("id", poked);
  await client.raiseEvent("id", "byName", "anything");

  // @ts-expect-error The data has the wrong type.
  await client.raiseEvent("id", approved, "yes");
  // @ts-expect-error A sender gives the schema's input.
  await client.raiseEvent("id", moved, new Date());
  // @ts-expect-error The data is missing.
  await client.raiseEvent("id", approved);
}

export async function typedSignals<Id extends df.EntityId>(anyId: Id): Promise<void> {
  await client.signalEntity(account("a"), "deposit", 5, { deliverAt: new Date() });
  await client.signalEntity(account("a"), "close");
  await client.signalEntity(plain, "anything", "at all");
  await client.signalEntity(anyId, "anything");
  (await client.readEntityState(account("a"))).entityState?.balance satisfies number | undefined;
  (await client.readEntityState<string>(plain)).entityState satisfies string | undefined;

  // @ts-expect-error The input has the wrong type.
  await client.signalEntity(account("a"), "deposit", "5");
  // @ts-expect-error There is no such operation.
  await client.signalEntity(account("a"), "depsit", 5);
}
