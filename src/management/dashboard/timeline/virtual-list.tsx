import type { VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

const ROW_HEIGHT = 32;
/** Covers the list's greatest height, with rows to spare for scrolling. */
const ROWS_DRAWN = 40;
const ROWS_ABOVE = 8;
const KEY_MOVES: Record<string, number> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

interface Props<Item> {
  readonly label: string;
  readonly items: readonly Item[];
  /** Until the user chooses, the selection is the last item, and the list follows its end. */
  readonly chosen: Item | undefined;
  readonly onChoose: (item: Item) => void;
  readonly onDraw: (drawn: readonly Item[]) => void;
  readonly children: (item: Item) => VNode;
}

/** A list box that draws only the rows in view, so that its length does not matter. */
export function VirtualList<Item>({ label, items, chosen, onChoose, onDraw, children }: Props<Item>): VNode {
  const box = useRef<HTMLDivElement>(null);
  const idPrefix = useId();
  const [topRow, setTopRow] = useState(0);
  const lengthBefore = useRef(0);
  const first = Math.max(0, Math.min(topRow, items.length - 1) - ROWS_ABOVE);
  const drawn = items.slice(first, first + ROWS_DRAWN);
  const selected = chosen === undefined ? items.length - 1 : items.indexOf(chosen);

  useLayoutEffect(() => onDraw(drawn), [drawn[0], drawn.at(-1), drawn.length]);
  useLayoutEffect(() => {
    const list = box.current;
    const wasAtEnd = list && list.scrollTop + list.clientHeight >= (lengthBefore.current - 1) * ROW_HEIGHT;
    if (wasAtEnd && (chosen === undefined || lengthBefore.current > 0)) list.scrollTop = list.scrollHeight;
    lengthBefore.current = items.length;
  }, [items.length]);
  useLayoutEffect(() => {
    const list = box.current;
    if (!list || chosen === undefined) return;
    const top = selected * ROW_HEIGHT;
    list.scrollTop = Math.max(top + ROW_HEIGHT - list.clientHeight, Math.min(top, list.scrollTop));
  }, [chosen, chosen && selected]);

  function onKeyDown(event: KeyboardEvent): void {
    const move = KEY_MOVES[event.key];
    const item = move ? items[Math.max(0, Math.min(items.length - 1, selected + move))] : undefined;
    if (item === undefined) return;
    event.preventDefault();
    onChoose(item);
  }

  return (
    <div
      ref={box}
      class="virtual-list"
      role="listbox"
      aria-label={label}
      aria-activedescendant={
        selected >= first && selected < first + drawn.length ? idPrefix + selected : undefined
      }
      tabIndex={0}
      onKeyDown={onKeyDown}
      onScroll={(event) => setTopRow(Math.floor(event.currentTarget.scrollTop / ROW_HEIGHT))}
    >
      <div class="virtual-rows" role="presentation" style={{ height: `${items.length * ROW_HEIGHT}px` }}>
        {drawn.map((item, offset) => {
          const index = first + offset;
          return (
            <div
              key={index}
              id={idPrefix + index}
              role="option"
              aria-selected={index === selected}
              aria-posinset={index + 1}
              aria-setsize={items.length}
              style={{ top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` }}
              onClick={() => onChoose(item)}
            >
              {children(item)}
            </div>
          );
        })}
      </div>
    </div>
  );
}
