// What callHttp puts on the wire, and makes of the answer.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { httpActivity } from "#src/hosting/program/http-activity";

async function serve(t, listener, port = 0) {
  const server = createServer(listener).listen(port, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return { server, uri: `http://127.0.0.1:${server.address().port}` };
}

async function callHttp(request, signal = new AbortController().signal) {
  return JSON.parse(await httpActivity({ signal, input: JSON.stringify({ method: "GET", ...request }) }));
}

/** Gives a function that makes a call, and gives the header lines and the bytes that arrived. */
async function recorder(t) {
  const arrived = [];
  const { uri } = await serve(t, async (request, response) => {
    const { rawHeaders: raw } = request;
    const lines = raw.flatMap((name, at) => (at % 2 === 0 ? `${name}: ${raw[at + 1]}` : []));
    arrived.push({ lines, body: await buffer(request) });
    response.end();
  });
  const send = (request) => callHttp({ uri, ...request }).then(() => arrived.pop());
  return Object.assign(send, { uri, arrived });
}

/** Gives a function that has a call answered with these headers and bytes. */
async function answerer(t) {
  let answer;
  const { uri } = await serve(t, (_, response) => response.writeHead(200, answer.headers).end(answer.bytes));
  return async (headers, bytes, method = "GET") => {
    answer = { headers, bytes };
    return (await callHttp({ uri, method })).content;
  };
}

const hex = (text) => Buffer.from(text, "hex");

test("a response is read by its byte order mark, or else its charset", async (t) => {
  const answer = await answerer(t);
  for (const [charset, bytes, text] of [
    ["ISO-8859-1", "5afc72696368", "Zürich"],
    ['"windows-1252"', "8035", "€5"],
    ["Shift_JIS", "938c8b9e", "東京"],
    ["utf-16be", "00fc", "ü"],
    ["iso-8859-1", "efbbbfc3bc", "ü"],
    [undefined, "fffefc00", "ü"],
    [undefined, "feff00fc", "ü"],
    [undefined, "fffe0000fc000000", "ü"],
    [undefined, "c3bc", "ü"],
    ["no-such-charset", "c3bc", "ü"],
    ["binary", "c3bc", "ü"],
  ]) {
    const type = charset ? `text/plain; Charset=${charset}` : "text/plain";
    assert.equal(await answer({ "content-type": type }, hex(bytes)), text, `${charset} ${bytes}`);
  }
});

test("a body is written in the charset that it declares, or not sent at all", async (t) => {
  const send = await recorder(t);
  const post = (charset, content) =>
    send({ method: "POST", headers: { "content-type": `text/xml; charset=${charset}` }, content });
  assert.deepEqual((await post("iso-8859-1", "ü")).body, hex("fc"));
  assert.deepEqual((await post("shift_jis", "東京")).body, hex("938c8b9e"));
  assert.deepEqual((await post("utf8mb4", "ü")).body, hex("c3bc"));
  await assert.rejects(post("iso-8859-1", "€"), /cannot be written in the charset iso-8859-1/);
  assert.deepEqual(send.arrived, []);
});

test("an idle connection is closed before a server with a 5 s limit would close it under a POST", async (t) => {
  const { server, uri } = await serve(t, (_, response) => response.end());
  // No hint of a limit, and none kept.
  server.keepAliveTimeout = 0;
  const connected = once(server, "connection");
  await callHttp({ uri, method: "POST" });
  const [socket] = await connected;
  const answeredAt = Date.now();
  await once(socket, "close");
  assert.ok(Date.now() - answeredAt < 4900);
});

test("headers go as given, and only a user agent is added", async (t) => {
  const send = await recorder(t);
  const euro = Buffer.from("name=€").toString("latin1");
  for (const more of [{}, { Expect: "100-continue" }, { "Transfer-Encoding": "chunked" }]) {
    const given = {
      Host: "shop.test",
      Connection: "close",
      "Keep-Alive": "timeout=1",
      "Content-Type": "a/b",
      ...more,
    };
    const odd = { "X-Tag": ["a", "b"], "x-tag": 3, City: "Zürich\n", "Content-Disposition": "name=€" };
    const { lines, body } = await send({ method: "POST", headers: { ...given, ...odd }, content: "é" });
    assert.deepEqual(lines, [
      ...Object.entries(given).map((header) => header.join(": ")),
      ...["a", "b", "3"].map((value) => `X-Tag: ${value}`),
      "City: Zürich",
      `Content-Disposition: ${euro}`,
      "User-Agent: Perdure",
      ...("Transfer-Encoding" in more ? [] : ["Content-Length: 2"]),
    ]);
    assert.equal(body.toString(), "é");
  }
});

test("any method's body arrives whole, and no header can break the request's frame", async (t) => {
  const send = await recorder(t);
  for (const method of ["GET", "DELETE", "POST"]) {
    for (const headers of [{}, { "content-length": "6" }, { "content-length": "99" }]) {
      assert.equal((await send({ method, headers, content: "Zürich" })).body.toString(), "Zürich");
    }
  }
  await assert.rejects(send({ headers: { "Transfer-Encoding": "gzip" }, content: "a" }), /end with chunked/);
  await assert.rejects(send({ headers: { Key: "hidden\r\nForged: 1" } }), ({ message }) => {
    return message.includes("Key") && !message.includes("hidden");
  });
  assert.deepEqual(send.arrived, []);
});

test("a body that expects to be asked for is held back from a refusal, and not from silence", async (t) => {
  const { server, uri } = await serve(t);
  let refusedBytes = 0;
  server.on("checkContinue", async (request, response) => {
    if (request.url === "/silent") return void response.end(await buffer(request));
    request.on("data", ({ length }) => (refusedBytes += length));
    response.writeHead(413).end("too big");
  });
  const put = (path) =>
    callHttp({ method: "PUT", uri: uri + path, headers: { expect: "100-continue" }, content: "x" });
  assert.deepEqual(
    [(await put("/")).content, (await put("/silent")).content, refusedBytes],
    ["too big", "x", 0],
  );
});

test("a URL's password is sent to its own origin only, and a redirect to GET drops the body's headers", async (t) => {
  const other = await recorder(t);
  const seen = [];
  const { uri } = await serve(t, ({ url, headers }, response) => {
    seen.push([headers.authorization, headers["transfer-encoding"]]);
    response.writeHead(303, { location: url === "/" ? "/next" : other.uri }).end();
  });
  const headers = { Host: "shop.test", "Transfer-Encoding": "chunked" };
  const { lines } = await other({
    method: "POST",
    uri: uri.replace("//", "//ada:p%40ss@"),
    headers,
    content: "x",
  });
  const basic = `Basic ${btoa("ada:p@ss")}`;
  assert.deepEqual(seen, [
    [basic, "chunked"],
    [basic, undefined],
  ]);
  assert.doesNotMatch(lines.join(), /authorization|shop\.test/i);
});

test("a compressed response is unpacked, within the limit", async (t) => {
  const answer = await answerer(t);
  const packed = (coding, bytes, method) => answer({ "content-encoding": coding }, bytes, method);
  for (const [coding, pack] of [
    ["GZIP", gzipSync],
    ["deflate", deflateSync],
    ["deflate", deflateRawSync],
    ["gzip, br", (text) => brotliCompressSync(gzipSync(text))],
    ["identity", (text) => text],
  ]) {
    assert.equal(await packed(coding, pack("Zürich")), "Zürich");
  }
  assert.equal(await answer({ "content-encoding": "gzip", "content-length": 2 ** 30 }, "", "HEAD"), "");
  await assert.rejects(packed("gzip", gzipSync("Zürich").subarray(0, 15)), /not valid gzip/);
  const bomb = Buffer.concat(Array(65).fill(gzipSync(Buffer.alloc(2 ** 20))));
  await assert.rejects(packed("gzip", bomb), /limit of 64 MiB/);
  await assert.rejects(answer({ "content-length": 2 ** 30 }, "a"), /limit of 64 MiB/);
});

test("a port that browsers block can be called", async (t) => {
  const listen = (port) => serve(t, (_, response) => response.end("here"), port);
  const { uri } = await listen(10080)
    .catch(() => listen(6566))
    .catch(() => listen(6669));
  assert.equal((await callHttp({ uri })).content, "here");
});

test("a response that is cut off, cancelled or no HTTP at all fails the call", async (t) => {
  const cancel = new AbortController();
  const { uri } = await serve(t, ({ url, socket }, response) => {
    if (url === "/upgrade")
      return void response.writeHead(101, { connection: "upgrade", upgrade: "other" }).end();
    response.write("part", () => (url === "/cut" ? socket.destroy() : cancel.abort(new Error("terminated"))));
  });
  await assert.rejects(callHttp({ uri: `${uri}/cut` }), { code: "ECONNRESET" });
  await assert.rejects(callHttp({ uri }, cancel.signal), /failed: terminated/);
  await assert.rejects(callHttp({ uri: `${uri}/upgrade` }), /without a response/);
});

test("only a read is repeated when a kept connection turns out to be closed", async (t) => {
  const used = new WeakSet();
  const { uri } = await serve(t, ({ socket }, response) => {
    if (used.has(socket)) socket.destroy();
    else response.end("fresh");
    used.add(socket);
  });
  await callHttp({ uri });
  assert.equal((await callHttp({ uri })).content, "fresh");
  await assert.rejects(callHttp({ method: "POST", uri }), { code: "ECONNRESET" });
});
