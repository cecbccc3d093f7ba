/** Blocks, threads or elements as cells. Only one window of them exists, however many there are. */
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";

import { Layout, ravel } from "./layout";

export type Mark = "read" | "write" | "both";

/** `state` is a class in threads.css, and `words` say the same. */
export interface Look {
  state?: string;
  words?: string;
  text?: string;
}

interface Props {
  title: string;
  detail: string;
  shape: number[];
  /** Its indices are written x first. */
  reversed?: boolean;
  /** The cells have room for text. */
  roomy?: boolean;
  name: (offset: number) => string;
  look?: (offset: number) => Look;
  marks: Map<number, Mark>;
  /** On a board of threads or blocks, the element that the marks are about. */
  subject?: string;
  chosen: number | null;
  /** Those of a finding. */
  flagged?: number[];
  onChoose: (offset: number) => void;
  children?: ComponentChildren;
}

const MARKS = { read: "read", write: "written", both: "read and written" };
const DEEDS = { read: "reads", write: "writes", both: "reads and writes" };
const ARROWS: Record<string, [down: number, across: number, planes?: number] | undefined> = {
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  PageUp: [0, 0, -1],
  PageDown: [0, 0, 1],
};

export function Board(props: Props) {
  const { title, shape, roomy, name, marks, chosen, onChoose } = props;
  const layout = new Layout(shape, roomy ? 16 : 32);
  const id = useMemo(() => `kp-${Math.random().toString(36).slice(2)}`, []);
  const grid = useRef<HTMLDivElement>(null);
  const [anchor, setAnchor] = useState(chosen ?? 0);
  const [pointed, setPointed] = useState<number | null>(null);
  const corner = layout.corner(anchor);
  const rows = layout.size ? layout.window(corner) : [];
  const inView = rows.flat();
  const unseen = marks.size - inView.filter((offset) => marks.has(offset)).length;
  const [firstMark] = marks.keys();

  useEffect(() => {
    if (firstMark !== undefined && unseen === marks.size) setAnchor(firstMark);
  }, [firstMark]);
  useEffect(() => {
    if (chosen !== null) setAnchor(chosen);
  }, [chosen]);

  // In a narrow window a board scrolls. By hand, since `scrollIntoView` would move the notebook too.
  useEffect(() => {
    const cell = grid.current?.querySelector("[aria-selected=true]")?.getBoundingClientRect();
    const view = grid.current?.getBoundingClientRect();
    if (cell && view && (cell.left < view.left || cell.right > view.right))
      grid.current?.scrollBy(cell.left - view.left - view.width / 2, 0);
  }, [chosen, anchor]);

  const visible = chosen !== null && layout.corner(chosen) === corner ? chosen : null;
  const onKeyDown = (event: KeyboardEvent) => {
    const arrow = ARROWS[event.key];
    if (!arrow && !(event.key === "Enter" && !event.shiftKey)) return;
    event.preventDefault();
    setPointed(null);
    const to = arrow && visible !== null ? layout.moved(visible, ...arrow) : (visible ?? corner);
    if (to !== null) onChoose(to);
  };
  const describe = (offset: number) => {
    const mark = marks.get(offset);
    const marked = mark && (props.subject ? `${DEEDS[mark]} ${props.subject}` : MARKS[mark]);
    const facts = [props.look?.(offset).words, marked].filter(Boolean);
    return facts.length ? `${name(offset)}: ${facts.join(", ")}` : name(offset);
  };

  const longest = Math.max(layout.width, layout.height);
  const side = longest <= 8 ? 22 : longest <= 20 || layout.height <= 2 ? 13 : 9;
  const every = roomy || side > 20 ? 1 : 4;
  const tick = (number: number, place: number, step: number) => (
    <span class="kp-tick" aria-hidden="true">
      {place % step === 0 && number}
    </span>
  );
  const rowNumber = (offset: number) => (layout.folded ? offset : layout.row(offset));
  const digits = String(rowNumber(inView.at(-1) ?? 0)).length;
  const read = pointed ?? visible;
  return (
    <figure class="kp-board" aria-label={title}>
      <figcaption>
        <b>{title}</b> <span class="kp-faint">{props.detail}</span> {props.children}
      </figcaption>
      <div
        class={`kp-cells ${roomy ? "kp-roomy" : ""}`}
        style={{ "--kp-side": `${side}px`, "--kp-margin": `${6 * digits + 5}px` }}
        ref={grid}
        role="grid"
        aria-label={`${title}: the arrow keys choose a cell`}
        aria-activedescendant={visible === null ? undefined : `${id}-${visible}`}
        tabIndex={rows.length ? 0 : undefined}
        onKeyDown={onKeyDown}
        onPointerLeave={() => setPointed(null)}
      >
        {!layout.merged && layout.size > 1 && (
          <div class="kp-ticks">
            <span class="kp-tick" />
            {rows[0]?.map((at, place) =>
              tick(layout.column(at), place, roomy || side > 9 ? every : 2 * every),
            )}
          </div>
        )}
        {rows.map((row, place) => (
          <div role="row">
            {tick(rowNumber(row[0] ?? 0), place, rows.length <= 2 ? 1 : every)}
            {row.map((offset) => {
              const look = props.look?.(offset);
              return (
                <span
                  role="gridcell"
                  id={`${id}-${offset}`}
                  aria-label={describe(offset)}
                  aria-selected={offset === chosen}
                  data-state={look?.state}
                  data-mark={marks.get(offset)}
                  data-flagged={props.flagged?.includes(offset) || undefined}
                  onPointerEnter={() => setPointed(offset)}
                  onClick={() => onChoose(offset)}
                >
                  {roomy && look?.text}
                </span>
              );
            })}
          </div>
        ))}
      </div>
      <div class="kp-readout">
        {!layout.size ? "no elements" : read !== null && read < layout.size && describe(read)}
      </div>
      {inView.length < layout.size && (
        <>
          <Pager {...props} layout={layout} corner={corner} onMove={setAnchor} />
          <div class="kp-readout kp-faint">
            Showing {name(corner)} to {name(inView.at(-1) ?? corner)}
            {unseen > 0 && `; ${unseen.toLocaleString("en")} marked elsewhere`}
          </div>
        </>
      )}
    </figure>
  );
}

function Pager(props: Props & { layout: Layout; corner: number; onMove: (to: number) => void }) {
  const { layout, corner, shape } = props;
  const [wrong, setWrong] = useState(false);
  const turn = (label: string, sign: string, down: number, across: number, planes = 0) => {
    const to = layout.moved(corner, down * layout.height, across * layout.width, planes);
    return (
      <button
        aria-label={label}
        title={label}
        aria-disabled={to === null}
        onClick={() => props.onMove(to ?? corner)}
      >
        {sign}
      </button>
    );
  };
  const goTo = (text: string) => {
    const index = (text.match(/-?[\d.]+/g) ?? []).map(Number);
    const whole = index.every(Number.isInteger);
    const offset = whole ? ravel(props.reversed ? index.reverse() : index, shape) : null;
    setWrong(offset === null && text !== "");
    if (offset === null) return;
    props.onMove(offset);
    props.onChoose(offset);
  };
  const last = shape.map((length) => length - 1);
  return (
    <div class="kp-pager">
      <span class="kp-group">
        {layout.width < layout.columns && [turn("Left", "←", 0, -1), turn("Right", "→", 0, 1)]}
        {layout.height < layout.rows && [turn("Up", "↑", -1, 0), turn("Down", "↓", 1, 0)]}
        {layout.plane < layout.size && [
          turn("Previous slice", "«", 0, 0, -1),
          turn("Next slice", "»", 0, 0, 1),
        ]}
      </span>
      <input
        aria-label={`Go to an index of ${props.title}`}
        aria-invalid={wrong}
        placeholder={`go to ${shape.map(() => 0).join(", ")}`}
        onKeyDown={(event) => {
          if (event.key === "Enter") goTo(event.currentTarget.value);
        }}
      />
      {wrong && (
        <span class="kp-bad" role="alert">
          The last is {(props.reversed ? last.reverse() : last).join(", ")}
        </span>
      )}
    </div>
  );
}
