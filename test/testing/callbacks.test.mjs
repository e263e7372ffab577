// Callbacks, and updates over HTTP, as their callers see them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestHub } from "perdure/testing";
import { app } from "perdure";
import { callbackName } from "#src/model/updates";
import { awaiting } from "../simulation/topics/common.mjs";

const DAY_MS = 86_400_000;
const BROWSER = { accept: "text/html,*/*" };

const mail = app.activity("mail", { handler() {} });
const charge = app.activity("charge", { handler() {} });

function* approval({ df }) {
  const { next, ...options } = df.getInput() ?? {};
  const { url, task } = df.createCallback(options);
  yield mail(url);
  if (next === "cancels") task.cancel();
  if (next === "continues") return df.continueAsNew({ next: "cancels" });
  if (next) yield df.waitForExternalEvent("go");
  return next === "cancels" ? undefined : yield task;
}
app.orchestration("approval", approval);
app.orchestration("asyncApproval", awaiting(approval));

async function begin(input, name = "approval", hub = createTestHub()) {
  const id = await hub.client.startNew(name, { input, instanceId: "order 7 é%" });
  await hub.settle();
  const url = hub.calls(mail).at(-1).input;
  const post = (body, headers, to = url) => hub.fetch(to, { method: "POST", body, headers });
  /** What a GET and a POST are told. */
  const told = async (to = url) => {
    const [page, answer] = [await hub.fetch(to), await post({}, {}, to)];
    assert.equal(page.status, answer.status);
    assert.doesNotMatch(await page.text(), /<form/);
    return [answer.status, (await answer.json()).outcome];
  };
  return { hub, id, url, post, told, result: () => hub.client.waitForResult(id) };
}

for (const name of ["approval", "asyncApproval"]) {
  test(`a GET only asks to confirm, and one POST settles the task (${name})`, async () => {
    const { hub, id, url, post, told, result } = await begin({ timeoutMs: 30 * DAY_MS }, name);
    const link = `${url}?decision=approve&note=${encodeURIComponent("<script>")}`;
    const page = await hub.fetch(link);
    const markup = await page.text();
    assert.match(markup, /decision: <strong>approve<.*&lt;script&gt;.*<form method="post">/s);
    assert.equal(page.headers.get("referrer-policy"), "no-referrer");
    assert.equal((await hub.fetch(link, { method: "HEAD" })).status, 200);
    await hub.advance({ days: 29 });
    assert.equal((await hub.client.getStatus(id)).waitingFor[0], "a callback");

    const [won, lost] = await Promise.all([post(undefined, BROWSER, link), post("no", BROWSER)]);
    assert.deepEqual(new Set([won.status, lost.status]), new Set([200, 409]));
    assert.match(await (won.ok ? won : lost).text(), /has been accepted/);
    assert.deepEqual(await result(), won.ok ? { decision: "approve", note: "<script>" } : "no");
    assert.deepEqual(await told(), [409, "used"]);
    await hub.client.purgeInstanceHistory(id);
    assert.deepEqual(await told(), [404, "unknown"]);
  });

  test(`a callback expires, whether or not the code waits for it yet (${name})`, async () => {
    const { hub, id, told, result } = await begin({ timeoutMs: 1000, next: "waits" }, name);
    await hub.advance(1000);
    assert.deepEqual(await told(), [410, "expired"]);
    await hub.client.raiseEvent(id, "go");
    await assert.rejects(result(), (error) => error.cause.name === "CallbackTimeoutError");
    assert.equal(await hub.run(name, { timeoutMs: DAY_MS, defaultValue: "nobody" }), "nobody");
  });
}

test("the value is JSON, a form or text, and a bad body leaves the callback open", async () => {
  const hub = createTestHub();
  const form = new FormData();
  form.append("__proto__", "x");
  for (const [body, value, headers] of [
    ["[1]", [1], { "content-type": "application/cloudevents+json" }],
    [new URLSearchParams("a=1&b=2&b=3"), { a: "1", b: ["2", "3"] }],
    [form, JSON.parse('{"__proto__":"x"}')],
    ["{ünparsed", "{ünparsed"],
  ]) {
    const { url, post, result } = await begin(undefined, "approval", hub);
    assert.equal((await post("{", { "content-type": "application/json" })).status, 400);
    assert.equal((await post("x".repeat(2 ** 20 + 1))).status, 413);
    assert.equal((await post(body, headers, `${url}?taskHub=Other&signature=1`)).status, 200);
    assert.deepEqual(await result(), value);
  }
});

test("a callback is finished once its code has cancelled it, continued, ended or been replaced", async () => {
  const cancelled = await begin({ next: "continues" });
  for (const { input } of cancelled.hub.calls(mail))
    assert.deepEqual(await cancelled.told(input), [410, "finished"]);

  const first = await begin();
  await first.hub.client.terminate(first.id);
  assert.deepEqual(await first.told(), [410, "finished"]);
  const second = await begin(undefined, "approval", first.hub);
  assert.deepEqual(await first.told(), [410, "finished"]);
  assert.equal((await second.post("yes")).status, 200);
});

test("a suspended instance keeps the first POST, even past the timeout", async () => {
  const { hub, id, post, result } = await begin({ timeoutMs: 60_000 });
  await hub.client.suspend(id);
  assert.deepEqual([(await post("first")).status, (await post("second")).status], [202, 202]);
  assert.match((await (await post("third")).json()).Message, /can still lose/);
  await hub.advance({ minutes: 5 });
  assert.equal((await post("late")).status, 410);
  await hub.client.resume(id);
  assert.equal(await result(), "first");
});

test("the URL opens nothing else, and nothing else leads to it", async () => {
  const { hub, id, url, told } = await begin();
  const token = url.split("/").at(-1);
  const links = hub.client.createHttpManagementPayload(id);
  assert.ok(!JSON.stringify(hub.logs).includes(token));

  const fromOutside = links.statusQueryGetUri
    .replace("localhost", "shop.example")
    .replace(/code=.*/, "code=");
  assert.equal((await hub.fetch(fromOutside + token)).status, 403);
  const statusToken = new URL(links.statusQueryGetUri).searchParams.get("code");
  const update = fromOutside.replace("?", "/update/x?") + statusToken;
  assert.equal((await hub.fetch(update, { method: "POST" })).status, 403);
  assert.deepEqual(await told(url.replace(token, "0".repeat(64))), [404, "unknown"]);
  assert.deepEqual(await told(url.replace(/callbacks\/[^/]+/, "callbacks/AA")), [404, "unknown"]);

  for (const name of [token, callbackName(token)]) {
    await hub.client.raiseEvent(id, name, "forged");
    await assert.rejects(hub.client.update(id, name, "forged"), { name: "UpdateTimeoutError" });
  }
  assert.equal((await hub.client.getStatus(id)).runtimeStatus, "Running");
});

test("a status link shows no token that a child was given", async () => {
  const forms = (url) => ({ url, inQuery: encodeURIComponent(url), escaped: url.replaceAll("/", "\\/") });
  app.orchestration("notify", async ({ df }) => {
    await df.waitForExternalEvent("go");
    throw new Error(`Could not send ${df.getInput().url}`);
  });
  app.orchestration("delegates", async ({ df }) => {
    const { url, task } = df.createCallback();
    await Promise.allSettled([task, df.callSubOrchestrator("notify", forms(url), "child")]);
  });
  const hub = createTestHub();
  await hub.client.startNew("delegates");
  await hub.settle();
  await hub.client.raiseEvent("child", "go");
  await hub.settle();
  const { url } = (await hub.client.getStatus("child")).input;
  const local = hub.client.createHttpManagementPayload("child").statusQueryGetUri;
  const link = local.replace("localhost", "shop.example");
  const { input, output } = await (await hub.fetch(link)).json();
  const hidden = url.replace(/\w+$/, "(hidden)");
  assert.deepEqual([input, output.split(" ").at(-1)], [forms(hidden), hidden]);
  assert.ok(!(await (await hub.fetch(`${link}&showDetails=true`)).text()).includes(url));
  assert.equal((await hub.fetch(`${link}&showHistory=true`)).status, 403);
  assert.equal((await (await hub.fetch(local)).json()).input.url, url);
});

test("a rewind opens the callback that timed out, and not one that the failing code made", async () => {
  app.orchestration("escalation", async ({ df }) => {
    const ask = (timeoutMs) => {
      const { url, task } = df.createCallback({ timeoutMs });
      return mail(url).then(() => task);
    };
    const first = await ask(DAY_MS).catch(async (error) => {
      await Promise.race([ask(), charge()]);
      throw error;
    });
    return [first, await ask()];
  });
  const { hub, id, post, told, result } = await begin(undefined, "escalation");
  await assert.rejects(result());
  assert.deepEqual(await told(), [410, "expired"]);
  await hub.client.rewind(id, "one more day", { force: true });
  assert.equal((await post("yes")).status, 200);
  await hub.settle();
  const [, abandoned, second] = hub.calls(mail).map(({ input }) => input);
  assert.deepEqual(await told(abandoned), [410, "finished"]);
  assert.equal((await post("again", {}, second)).status, 200);
  assert.deepEqual(await result(), ["yes", "again"]);
});

test("an update over HTTP", async () => {
  app.orchestration("budget", async ({ df }) => {
    let budget = 1;
    df.onUpdate("setBudget", { validate: (to) => to >= 0, handler: (to) => ({ budget: (budget = to) }) });
    df.onUpdate("break", { handler: () => JSON.parse("{") });
    await df.until(() => budget === 0);
  });
  const hub = createTestHub();
  const id = await hub.client.startNew("budget");
  const send = async (path, body, headers = { "content-type": "application/json" }) => {
    const url = `/api/durabletask/instances/${id}/update/${path}`;
    const response = await hub.fetch(url, { method: "POST", body, headers });
    return [response.status, await response.json().catch(() => undefined)];
  };
  const before = hub.now;
  assert.deepEqual(await send("setBudget?updateId=a", "9"), [200, { budget: 9 }]);
  assert.deepEqual(await send("setBudget?updateId=a", "8"), [200, { budget: 9 }]);
  assert.deepEqual(await hub.client.update(id, "setBudget", 7), { budget: 7 });
  assert.deepEqual(hub.now, before);
  assert.deepEqual(await send("setBudget", "-1"), [
    400,
    { Message: 'The instance refused the update "setBudget".' },
  ]);
  for (const [path, headers] of [["setBudget?updateId="], ["setBudget?id=a"], ["setBudget", {}]])
    assert.equal((await send(path, "5", headers))[0], 400);
  const [failed, { ExceptionType }] = await send("break");
  const [unanswered, { updateId }] = await send("unheard?timeout=5&updateId=b");
  assert.deepEqual([failed, ExceptionType, unanswered, updateId], [422, "SyntaxError", 202, "b"]);
  assert.deepEqual(await send("setBudget", "0"), [200, { budget: 0 }]);
  assert.deepEqual(await send("setBudget", "1"), [410, undefined]);

  const { history } = await hub.client.getStatus(id, { showHistory: true });
  const [{ Name, UpdateId, Input }, { Outcome }] = history.slice(1);
  assert.deepEqual([Name, UpdateId, Input, Outcome], ["setBudget", "a", "9", "applied"]);
});
