import type { Outbound } from "../model/messages";
import type { Hub } from "./hub";
import { seal } from "./message-text";

/** Puts a message's text where a person can look at it, and has health say why. A crash after this may do it twice. */
export async function setTextAside(
  { storage, names, notes }: Hub,
  text: string,
  problem: string,
): Promise<void> {
  const aside = storage.queue(names.unreadableQueue);
  await notes.set("lostMessage", problem, { cause: problem });
  await aside.create();
  await aside.send(text);
}

/** In the form that it would have in its control queue. */
export async function setMessageAside(hub: Hub, { to, message }: Outbound, problem: string): Promise<void> {
  const { text } = await seal(
    hub.largeValues,
    hub.format.version,
    to,
    JSON.stringify({ to, messages: [message] }),
  );
  await setTextAside(hub, text, problem);
}
