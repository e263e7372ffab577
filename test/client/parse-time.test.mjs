import assert from "node:assert/strict";
import { test } from "node:test";
import { parseTime } from "#src/client/parse-time";

// No form may be read in the machine's zone.
process.env.TZ = "Asia/Kolkata";

const FORMS = {
  "2030-01-31T10:00:00Z": [
    "01/31/2030 10:00:00",
    "1/31/2030 10:00:00\u202fAM",
    "1/31/30, 10 am",
    "1-31-2030 12:00 PM +02:00",
    "10:00 1.31.2030",
    "Thu, 31 Jan 2030 10:00:00 GMT",
    "Thu, 31 Jan 2030 05:00:00 -0500",
    "Thursday, January 31, 2030 10:00:00 AM",
    "31-Jan-30 10:00",
    "2030/1/31 10:0:0",
    "2030年1月31日 10:00",
    " 2030-01-31T10:00 ",
    "2030-01-31 10:00:00Z",
    "2030-01-31t10:00:00.0000000z",
    "2030-01-31T15:30:00+05:30",
    "2030-01-31T12:00:00+2",
    "2030-01-31T05:00:00-05",
    "2030-01-31-10:00",
    // .NET refuses the rest.
    "2030-01-31T12:00:00.000 02:00",
    "01/31/2030 12:00:00  0200",
    "31 Jan 2030 10:00:00 UTC",
  ],
  "2030-02-01T00:00:00Z": ["2/1/2030", "2/1/2030 12:00 AM", "2030-02", "February 2030", "2030-01-31T24:00"],
  "1999-12-31T13:02:03.456Z": ["12/31/99 1:02:03.4567 PM", "12/31/1999 13:02:03,456 PM"],
  "0001-01-01T00:00:00Z": ["0001-01-01T00:00:00", "01/01/0001 00:00:00"],
};

test("times are read as Microsoft's API reads them", () => {
  for (const [expected, forms] of Object.entries(FORMS)) {
    for (const form of forms) assert.equal(parseTime(form), Date.parse(expected), form);
  }
});

test("no time is guessed", () => {
  const dates = [
    "",
    "1",
    "2030",
    "order 1",
    "1893456000000",
    "31/01/2030",
    "2030-02-29",
    "2030-00-10",
    "1/31",
  ];
  const clocks = [
    "10",
    "25:00",
    "10:60",
    "10:00:60",
    "13:00 AM",
    "10:00 EST",
    "10:00+02:60",
    "10:00 11:00:00",
  ];
  const others = ["10:00", "Fri, 31 Jan 2030", "Jan 2030 3 PM", "1/31/2030'", "1".repeat(1e6)];
  for (const text of [...dates, ...clocks.map((clock) => `2030-01-31 ${clock}`), ...others]) {
    assert.equal(parseTime(text), undefined, text);
  }
});
