import assert from "node:assert/strict";
import { test } from "node:test";
import { routeWarnings } from "#src/hosting/http/route-warnings";
import { createRoutes, matchRoutes, pathSegments } from "#src/hosting/http/router";

function routesOf(templates, prefix = "api") {
  const functions = templates.map((route) => ({ name: route, trigger: { type: "httpTrigger", route } }));
  return createRoutes(functions, prefix);
}

function functionsOf(templatesByName) {
  return Object.entries(templatesByName).map(([name, route]) => ({
    name,
    trigger: { type: "httpTrigger", route },
  }));
}

const CASES = [
  ["orders", "/api/ORDERS/", {}],
  ["orders", "/api/orders/1", undefined],
  ["orders/{id}", "/api/orders", undefined],
  ["orders/{id}", "/api/orders/Zo%C3%AB%20%25", { id: "Zoë %" }],
  ["orders/{id}", "/api/orders/a%2Fb", { id: "a%2Fb" }],
  ["orders/{id}", "/api/orders/100%", { id: "100%" }],
  ["orders/{id?}", "/api/orders", {}],
  ["orders/{page=1}", "/api/orders", { page: "1" }],
  ["{category:alpha}/{id:int?}", "/api/tools/-7", { category: "tools", id: "-7" }],
  ["{id:int}", "/api/2147483648", undefined],
  ["{id:int:range(1,5)}", "/api/6", undefined],
  ["{code:length(2,3)}", "/api/abcd", undefined],
  ["{id:guid}", "/api/0F8FAD5B-D9CB-469F-A165-70867728950E", { id: "0F8FAD5B-D9CB-469F-A165-70867728950E" }],
  ["{code:regex(^(a|b)\\d{{2}}$)}", "/api/B12", { code: "B12" }],
  ["{code:regex(^(a|b)\\d{{2}}$)}", "/api/b123", undefined],
  ["files/{*path}", "/api/files/a/b.txt", { path: "a/b.txt" }],
  ["files/{*path}", "/api/files", {}],
  ["files/{*path}", "/api/files/", {}],
  ["files/{*path}", "/api/files/a/", { path: "a/" }],
  ["{*page:nonfile}", "/api/a/b.css/", { page: "a/b.css/" }],
  ["{*page:int}", "/api/1/", undefined],
  ["{name}.{extension}", "/api/a.b.c", { name: "a.b", extension: "c" }],
  ["{name}.{extension?}", "/api/a", { name: "a" }],
  ["v{version}/report.csv", "/api/V2/Report.CSV", { version: "2" }],
  ["keys", "/api/%E2%84%AAeys", undefined],
  ["keys", "/api/key%C5%BF", undefined],
  ["café", "/api/CAF%C3%89", {}],
  ["{*page:nonfile}", "/api/v1.2/a", { page: "v1.2/a" }],
  ["{*page:nonfile}", "/api/a/b.css", undefined],
  ["café", "/api/caf%C3%A9", {}],
];

test("templates match as the Functions host matches them", () => {
  for (const [template, path, params] of CASES) {
    assert.deepEqual(
      matchRoutes(routesOf([template]), "GET", path)[0]?.params,
      params,
      JSON.stringify([template, path]),
    );
  }
});

test("a template says where the host may read a path otherwise", () => {
  const [{ template }] = routesOf(["{name}.{extension?}"]);
  const clear = ["a.b", "a.b/", ".a", "a."].filter((path) => template.isClear(pathSegments(`/api/${path}`)));
  assert.deepEqual(clear, ["a.b", "a.b/"]);
});

test("routes are tried in the order of their functions' names in upper case, however particular they are", () => {
  const routes = createRoutes(
    functionsOf({ b: "a/1", a_b: "a/{id:int}", aB: "{*all}", "A-c": "a/{name}", a1: "a/{n}" }),
    "",
  );
  const names = (path) => matchRoutes(routes, "GET", path).map(({ route }) => route.target.name);
  assert.deepEqual(names("/a/1"), ["A-c", "a1", "aB", "a_b", "b"]);
  assert.deepEqual(names("/"), ["aB"]);
});

test("a function that the host would never reach at its route is named, with the cause", () => {
  const warnings = (templates) => routeWarnings(createRoutes(functionsOf(templates), "api")).join("\n");
  assert.equal(warnings({ a: "orders/new", b: "orders/{id:int}", c: "orders/{id}", d: "{*all}" }), "");
  assert.match(warnings({ a: "{*all}", b: "orders/{id}" }), /^"a" also matches \/api\/orders\/\{id\} .* "b"/);
  assert.match(warnings({ a: "administrators" }), /does not serve "a": routes that begin with "admin"/);
  assert.match(warnings({ a: "x", b: "X/" }), /^The .* does not serve "b": "a" has the same route.$/);
  assert.match(warnings({ a: "durabletask/mine" }), /"a" is never reached/);
});

test("a bad template is refused, naming the function and the fault", () => {
  assert.throws(() => routesOf(["a/{id"]), /function "a\/\{id" is invalid: its braces/);
  assert.throws(() => routesOf(["{id:number}"]), /"number" is not a known constraint/);
});
