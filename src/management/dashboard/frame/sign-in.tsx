import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { signIn } from "../api/key";
import { Modal } from "../forms/modal";
import { Field } from "../ui/controls";

export function SignIn({ wasRefused }: { wasRefused: boolean }): VNode {
  const [key, setKey] = useState("");
  return (
    <Modal title="Enter the hub's key" onSubmit={() => signIn(key)}>
      <p class="muted">
        It is the app setting <code>PERDURE_MANAGEMENT_KEY</code>, or else what <code>perdure key</code>{" "}
        prints. Only this tab keeps it.
      </p>
      <Field label="Key">
        <input type="password" required value={key} onInput={(event) => setKey(event.currentTarget.value)} />
      </Field>
      {wasRefused && (
        <p class="bad" role="alert">
          That key was refused.
        </p>
      )}
      <div class="buttons">
        <button class="primary">Sign in</button>
      </div>
    </Modal>
  );
}
