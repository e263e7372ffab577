import type { ComponentChildren, VNode } from "preact";
import { Empty } from "./layout";

export interface Column<Row> {
  readonly label: string;
  /** Shown in place of the label. */
  readonly heading?: ComponentChildren;
  readonly cell: (row: Row) => ComponentChildren;
  /** A `number` is set to the right, and `prose` wraps. On a phone the `title` and `state` make a row's first line. */
  readonly kind?: "title" | "state" | "number" | "prose" | "select";
}

interface TableProps<Row> {
  readonly columns: readonly Column<Row>[];
  readonly rows: readonly Row[];
  /** Needed if rows that hold controls can move. */
  readonly keyOf?: (row: Row) => string;
  readonly emptyText: string;
}

export function Table<Row>({ columns, rows, keyOf, emptyText }: TableProps<Row>): VNode {
  if (rows.length === 0) return <Empty>{emptyText}</Empty>;
  return (
    <div class="table-frame">
      <table>
        <thead>
          <tr>
            {columns.map(({ label, heading = label, kind }) => (
              <th scope="col" class={kind}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf?.(row)}>
              {columns.map(({ label, cell, kind }) => (
                <td class={kind} data-label={label}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
