import { button, el, field } from "./dom.js";

let dialogsOpened = 0;

/**
 * Shows a modal form, which stays open with the message if `submit(values)` fails.
 * Resolves to whether it was submitted.
 */
export function openForm({ title, text, fields = [], action, destructive = false, problem, submit }) {
  const heading = el("h2", { id: `dialog-title-${dialogsOpened++}` }, title);
  const message = el("p.form-problem", { role: "alert" }, problem);
  // Not "Cancel", which is something that one does to an instance.
  const dismiss = button("Close", () => dialog.close());
  const confirm = el(destructive ? "button.danger" : "button.primary", {}, action);
  const buttons = el("div.buttons", {}, dismiss, confirm);
  const form = el("form", { onsubmit }, heading, text && el("p.muted", {}, text), fields, message, buttons);
  const dialog = el("dialog", { "aria-labelledby": heading.id }, form);

  async function onsubmit(event) {
    event.preventDefault();
    // Disabled meanwhile, or a double click would send an event or a start twice.
    confirm.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(form)));
      dialog.close("submitted");
    } catch (error) {
      message.textContent = error.message;
    } finally {
      confirm.disabled = false;
    }
  }

  document.body.append(dialog);
  dialog.showModal();
  // A stray Enter must not destroy anything.
  if (destructive) dismiss.focus();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "submitted");
    };
  });
}

export function jsonField(label) {
  return field(`${label} (JSON, optional)`, el("textarea", { name: "json", rows: 6, spellcheck: false }));
}
