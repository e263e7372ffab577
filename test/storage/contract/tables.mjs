import assert from "node:assert/strict";
import { it } from "node:test";
import { allRows } from "#src/storage/paging";

const conflict = { name: "StorageError", fault: "conflict" };
const notFound = { name: "StorageError", fault: "notFound" };
const invalid = { name: "StorageError", fault: "invalid" };

const insert = (rowKey, columns = {}) => ({ kind: "insert", rowKey, columns });
const upsert = (rowKey, columns = {}) => ({ kind: "upsert", rowKey, columns });
const replace = (rowKey, etag, columns = {}) => ({ kind: "replace", rowKey, etag, columns });
const remove = (rowKey) => ({ kind: "delete", rowKey });
const is = (column, operator, value) => ({ column, operator, value });
const untimed = ({ partitionKey, rowKey, etag, columns }) => ({ partitionKey, rowKey, etag, columns });
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const manyColumns = (count, value) => Object.fromEntries(many(count, (index) => [`C${index}`, value]));

async function rowsOf(table, where = [], more = {}) {
  const rows = [];
  for await (const row of allRows(table, { where, ...more })) rows.push(row);
  return rows;
}

async function keysOf(table, where, more) {
  return (await rowsOf(table, where, more)).map((row) => `${row.partitionKey}/${row.rowKey}`);
}

const AWKWARD_COLUMNS = {
  Empty: "",
  Separators: "a\u2028b\u2029c\u0085 \\\u2028",
  Lines: "one\r\ntwo\n--changeset_\r\n\r\nPUT http://x HTTP/1.1\r\nIf-Match: *\r\n",
  Controls: "\0\u0001\u007F\uFFFE\uFFFF",
  Halves: "\uDC00 \uFFFD 😀 \uD83D",
  Json: JSON.stringify({ PartitionKey: "other", text: "é漢😀 ' % \\ $& }{" }),
  LikeNumber: "007",
  LikeBoolean: "true",
  LikeDate: "2030-01-02T03:04:05.678Z",
  LikeGuid: "6f9619ff-8b86-d011-b42d-00c04fc964ff",
  Longest: "漢".repeat(32_768),
  Zero: 0,
  Least: -(2 ** 31),
  Most: 2 ** 31 - 1,
  No: false,
  When: new Date("2030-01-02T03:04:05.678Z"),
  Latest: new Date("9999-12-31T23:59:59.999Z"),
};

const AWKWARD_KEYS = [
  "",
  "it's",
  "'quoted'",
  "a''b",
  "x' or RowKey ne '",
  "100%",
  "%41",
  "%2F",
  "a b+c&d=e",
  " padded ",
  "é漢😀",
  "@counter@one",
  '{"id":1}',
  "(a,b)",
  "$& $batch",
  "..",
  "k".repeat(400),
];

export function tableContract({ fresh, missing, wait }) {
  it("stamps each write with the service's time, to the millisecond", async () => {
    const table = await fresh();
    const stamped = async () => (await table.write("p", upsert("r")), (await table.get("p", "r")).writtenAt);
    const first = await stamped();
    await wait(20);
    assert.equal((await table.get("p", "r")).writtenAt, first);
    assert.ok((await stamped()) - first >= 19);
  });

  it("keeps its rows when created again", async () => {
    const table = await fresh();
    const etag = await table.write("p", insert("r", { Count: 1, Absent: undefined }));
    await table.create();
    assert.deepEqual(untimed(await table.get("p", "r")), {
      partitionKey: "p",
      rowKey: "r",
      etag,
      columns: { Count: 1 },
    });
    assert.equal(await table.get("p", "other"), undefined);
  });

  it("gives back every value as written, alone or in a transaction", async () => {
    const table = await fresh();
    await table.write("p", insert("a", AWKWARD_COLUMNS));
    await table.write("p", upsert("b", AWKWARD_COLUMNS));
    const etag = await table.write("p", insert("c"));
    await table.transact("p", [
      replace("c", etag, AWKWARD_COLUMNS),
      insert("d", AWKWARD_COLUMNS),
      upsert("e", AWKWARD_COLUMNS),
    ]);
    const rows = [...(await rowsOf(table)), await table.get("p", "d")];
    assert.equal(rows.length, 6);
    for (const row of rows) assert.deepEqual(row.columns, AWKWARD_COLUMNS);
    const [selected] = await rowsOf(table, [], { select: ["Halves"] });
    assert.deepEqual(selected.columns, { Halves: AWKWARD_COLUMNS.Halves });
  });

  for (const key of AWKWARD_KEYS) {
    it(`takes ${JSON.stringify(key.slice(0, 20))} as either key`, async () => {
      const table = await fresh();
      await table.write("bystander", insert("row"));
      const expectRow = async (etag, Step) => {
        const row = { partitionKey: key, rowKey: key, etag, columns: { Step } };
        assert.deepEqual(untimed(await table.get(key, key)), row);
        assert.deepEqual(await rowsOf(table, [is("PartitionKey", "eq", key), is("RowKey", "eq", key)]), [
          row,
        ]);
        return etag;
      };
      const alone = (write) => table.write(key, write);
      const together = async (write) => (await table.transact(key, [write]))[0];
      for (const send of [alone, together]) {
        const etag = await expectRow(await send(insert(key, { Step: 1 })), 1);
        await expectRow(await send(replace(key, etag, { Step: 2 })), 2);
        await expectRow(await send(upsert(key, { Step: 3 })), 3);
        await (send === alone ? table.delete(key, key) : table.transact(key, [remove(key)]));
        assert.deepEqual(await keysOf(table), ["bystander/row"]);
      }
    });
  }

  it("replaces the whole row, and only the version it was given", async () => {
    const table = await fresh();
    const first = await table.write("p", insert("r", { Old: 1 }));
    await assert.rejects(table.write("p", insert("r")), conflict);
    const second = await table.write("p", replace("r", first, { New: 2 }));
    await assert.rejects(table.write("p", replace("r", first)), conflict);
    await assert.rejects(table.write("p", replace("r", undefined)), invalid);
    await assert.rejects(table.write("p", replace("other", second)), notFound);
    assert.deepEqual((await table.get("p", "r")).columns, { New: 2 });
    await table.write("p", upsert("r", { Newer: 3 }));
    assert.deepEqual((await table.get("p", "r")).columns, { Newer: 3 });
  });

  it("deletes only the version it was given", async () => {
    const table = await fresh();
    const first = await table.write("p", insert("r"));
    const second = await table.write("p", upsert("r"));
    await assert.rejects(table.delete("p", "r", first), conflict);
    await table.delete("p", "r", second);
    await assert.rejects(table.delete("p", "r"), notFound);
  });

  it("gives a transaction's ETags by position", async () => {
    const table = await fresh();
    const [, old] = await table.transact("p", [insert("gone"), insert("")]);
    const changes = [upsert("c"), replace("", old), remove("gone"), insert("b"), upsert("a"), insert("d")];
    const etags = await table.transact("p", changes);
    const stored = await Promise.all(changes.map(({ rowKey }) => table.get("p", rowKey)));
    assert.deepEqual(
      etags,
      stored.map((row) => row?.etag),
    );
  });

  it("applies none of a transaction when one change fails", async () => {
    const table = await fresh();
    const stale = await table.write("p", insert("sentinel"));
    await table.transact("p", [upsert("sentinel"), insert("kept"), insert("same", { Version: 1 })]);
    const before = await rowsOf(table);
    const failures = [
      [replace("sentinel", stale), conflict],
      [insert("sentinel"), conflict],
      [replace("absent", stale), notFound],
      [remove("absent"), notFound],
    ];
    for (const [change, fault] of failures) {
      const harmless = [insert("new"), remove("kept"), upsert("same", { Version: 2 })];
      await assert.rejects(table.transact("p", [...harmless, change]), fault);
      assert.deepEqual(await rowsOf(table), before);
    }
  });

  it("lets one of many concurrent transactions win", async () => {
    const table = await fresh();
    const etag = await table.write("p", insert("sentinel"));
    const outcomes = await Promise.allSettled(
      many(12, (index) => table.transact("p", [insert(`row${index}`), replace("sentinel", etag)])),
    );
    const faults = outcomes.map(({ reason }) => String(reason?.fault ?? "won"));
    assert.deepEqual(
      faults.toSorted((a, b) => a.localeCompare(b)),
      [...many(11, () => "conflict"), "won"],
    );
    assert.deepEqual(await keysOf(table), [`p/row${faults.indexOf("won")}`, "p/sentinel"]);
  });

  it("pages through rows in key order", async () => {
    const table = await fresh();
    const rowKeys = ["", ...many(99, (index) => String(index).padStart(2, "0"))];
    const changes = rowKeys.toReversed().map((rowKey) => insert(rowKey));
    for (const partitionKey of ["é", "a", "a b", "B"]) await table.transact(partitionKey, changes);
    const expected = ["B", "a", "a b", "é"].flatMap((key) => rowKeys.map((rowKey) => `${key}/${rowKey}`));
    assert.deepEqual(await keysOf(table, [], { pageSize: 50 }), expected);
    assert.deepEqual(
      await keysOf(table, [is("PartitionKey", "eq", "a")], { pageSize: 33 }),
      expected.slice(100, 200),
    );
    assert.ok((await table.query({ where: [], pageSize: 7 })).items.length <= 7);
    await assert.rejects(table.query({ where: [], continuation: "made up" }), invalid);
  });

  it("filters by keys and columns", async () => {
    const table = await fresh();
    const day = (number) => new Date(Date.UTC(2030, 0, number));
    await table.transact("a", [
      insert("1", { Name: "o'clock", Size: -1, Done: true, At: day(1) }),
      insert("2", { Name: "50% é", Size: 2, Done: false, At: day(2) }),
      insert("3"),
    ]);
    await table.write("ab", insert("1", { Name: "other", Size: 10, At: day(3) }));
    const cases = [
      [
        [is("PartitionKey", "eq", "a"), is("RowKey", "gt", "1"), is("RowKey", "le", "3")],
        ["a/2", "a/3"],
      ],
      [[is("PartitionKey", "gt", "a"), is("PartitionKey", "lt", "b")], ["ab/1"]],
      [
        [is("PartitionKey", "le", "ab"), is("RowKey", "lt", "2")],
        ["a/1", "ab/1"],
      ],
      [[is("Name", "eq", "o'clock")], ["a/1"]],
      [[is("Name", "eq", "50% é")], ["a/2"]],
      [[is("Name", "eq", "' or Name ne '")], []],
      [[is("Size", "ge", 2)], ["a/2", "ab/1"]],
      [[is("Size", "eq", -1)], ["a/1"]],
      [[is("Done", "eq", false)], ["a/2"]],
      [[is("At", "ge", day(2)), is("At", "lt", day(3))], ["a/2"]],
      [[is("Name", "ne", "other")], ["a/1", "a/2"]],
      [[is("RowKey", "eq", "1"), [is("Size", "eq", 2), is("Size", "eq", 10)]], ["ab/1"]],
    ];
    for (const [where, keys] of cases)
      assert.deepEqual(await keysOf(table, where), keys, JSON.stringify(where));
  });

  it("gives keys and the ETag with any selection", async () => {
    const table = await fresh();
    const etag = await table.write("p", insert("r", { At: new Date(0), Other: 2 }));
    const row = { partitionKey: "p", rowKey: "r", etag };
    assert.deepEqual(await rowsOf(table, [], { select: [] }), [{ ...row, columns: {} }]);
    assert.deepEqual(await rowsOf(table, [], { select: ["At", "Absent"] }), [
      { ...row, columns: { At: new Date(0) } },
    ]);
  });

  it("reports a missing table", async () => {
    const table = missing();
    await assert.rejects(table.get("p", "r"), notFound);
    await assert.rejects(table.query({ where: [] }), notFound);
    await assert.rejects(table.write("p", upsert("r")), notFound);
    await assert.rejects(table.transact("p", [insert("r")]), notFound);
    await assert.rejects(table.delete("p", "r"), notFound);
  });

  it("refuses rows that Azure would refuse", async () => {
    const table = await fresh();
    const badColumns = [
      { Text: "x".repeat(32_769) },
      manyColumns(17, "x".repeat(32_000)),
      manyColumns(253, 1),
      { "with-dash": 1 },
      { Timestamp: 1 },
      { etag: "mine" },
      { Big: 2 ** 31 },
      { Fraction: 0.5 },
      { Nothing: null },
      { Early: new Date("1600-12-31") },
      { Never: new Date(NaN) },
    ];
    for (const columns of badColumns) await assert.rejects(table.write("p", insert("r", columns)), invalid);
    for (const key of ["a/b", "a\\b", "a#", "a?", "\t", "\u009F", "\u2028", "\uD800", "k".repeat(513)]) {
      await assert.rejects(table.write(key, insert("r")), invalid);
      await assert.rejects(table.transact("p", [insert(key)]), invalid);
      await assert.rejects(table.get("p", key), invalid);
    }
    assert.deepEqual(await keysOf(table), []);
    await table.write("p", insert("wide", manyColumns(252, 1)));
    await table.write("p", insert("long", manyColumns(16, "x".repeat(32_000))));
  });

  it("refuses transactions and queries that Azure would refuse", async () => {
    const table = await fresh();
    const filled = (count, character) =>
      many(count, (n) => insert(`${n}`, { Text: character.repeat(32_000) }));
    const tooMany = many(101, (n) => insert(`${n}`));
    const twice = [insert("r"), upsert("r")];
    for (const changes of [[], tooMany, twice, filled(66, "x"), filled(22, "漢"), filled(22, "\u2028")]) {
      await assert.rejects(table.transact("p", changes), invalid);
    }
    for (const where of [
      many(16, (n) => is("N", "ne", n)),
      [[]],
      [is("N", "eq", 2 ** 40)],
      [is("a or b", "eq", 1)],
    ]) {
      await assert.rejects(table.query({ where }), invalid);
    }
    await assert.rejects(table.query({ where: [], pageSize: 1001 }), invalid);
    assert.equal((await table.transact("p", filled(21, "漢"))).length, 21);
  });
}
