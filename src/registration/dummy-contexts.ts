import { randomUUID } from "node:crypto";
import { InvocationContext, type LogHandler } from "@azure/functions";
import type { DurableEntityContext, EntityContext } from "../api/entity";
import type { DurableOrchestrationContext, OrchestrationContext } from "../api/orchestration";

const DUMMY_NAME = "dummyContextFunctionName";

/** For calling an orchestrator's generator by hand. `df` is undefined until the test assigns a stub. */
export class DummyOrchestrationContext<Input = unknown>
  extends InvocationContext
  implements OrchestrationContext<Input>
{
  // Present though undefined, since sinon stubs only a property that exists.
  df!: DurableOrchestrationContext<Input>;

  constructor(
    functionName: string = DUMMY_NAME,
    invocationId: string = randomUUID(),
    logHandler?: LogHandler,
  ) {
    super({ functionName, invocationId, logHandler });
  }
}

/** For calling an entity's handler by hand. `df` is undefined until the test assigns a stub, which sets the time too. */
export class DummyEntityContext<T> extends InvocationContext implements EntityContext<T> {
  df!: DurableEntityContext<T>;

  constructor(
    functionName: string = DUMMY_NAME,
    invocationId: string = randomUUID(),
    logHandler?: LogHandler,
  ) {
    super({ functionName, invocationId, logHandler });
  }
}
