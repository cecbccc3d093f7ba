/** The Results tab: one output at a time, with the state that its panels share. */
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";

import { useAnswer } from "../connection";
import { Choice, Menu, Note, WAITING } from "../parts";
import type { Content, Pair, Plane, Reply, Sheet, Tiles } from "../protocol";
import { measure, Panels } from "./panels";
import { Slices } from "./slices";
import type { Actions } from "./surface";
import { Viewport, WHOLE } from "./viewport";

const READABLE_CELL = 50; // pixels in which a value can be printed

interface Props {
  content: Content;
  width: number;
  dark: boolean;
  frozen: boolean;
}

export function Results(props: Props) {
  const { summary, preview } = props.content;
  const { sheets, firstSheet } = summary;
  // A later back end may have the first fault, but a control's run must not change the view.
  const opening = useMemo(() => firstSheet, [summary.runs.length]);
  const [picked, setChosen] = useState<number | null>(null);
  const chosen = picked ?? opening;
  const place = chosen < sheets.length && !props.frozen ? chosen : firstSheet;
  const sheet = sheets[place];
  if (!sheet) return <p class="kp-faint">No run produced an output to show.</p>;

  const names = sheets.map(({ name, faulty }) => (faulty ? `${name} ✕` : name));
  const picker = { label: "Output", chosen: place, onChoose: setChosen };
  const heading = (
    <>
      {sheets.length === 1 || props.frozen ? (
        <b class="kp-code">{sheet.name}</b>
      ) : sheets.length <= 6 ? (
        <Choice {...picker} options={names} />
      ) : (
        <Menu {...picker} options={[...names.entries()]} />
      )}
      <span class="kp-faint kp-code">
        {sheet.dtype} ({sheet.shape.join(", ")}
        {sheet.shape.length === 1 && ","})
      </span>
    </>
  );
  if (sheet.shape.includes(0)) {
    return (
      <div class="kp-toolbar">
        {heading} <span>This array has no elements.</span>
      </div>
    );
  }
  // The zoom and the cursor outlive a control's run, as long as the panels stay the same.
  const key = JSON.stringify([place, sheet.shape, sheet.panels.map((p) => p.title), props.frozen]);
  return (
    <Explorer
      {...props}
      {...{ sheet, place }}
      key={key}
      preview={place === firstSheet ? preview : null}
    >
      {heading}
    </Explorer>
  );
}

interface ExplorerProps extends Props {
  sheet: Sheet;
  place: number;
  preview: Reply<Tiles> | null;
  children: ComponentChildren;
}

function Explorer({ sheet, place, preview, width, dark, frozen, children }: ExplorerProps) {
  const [plane, setPlane] = useState(sheet.plane);
  const [camera, setCamera] = useState(WHOLE);
  const [hovered, setHovered] = useState<Pair | null>(null);
  const [pinned, setPinned] = useState<Pair | null>(null);

  const size = project(plane, sheet.shape, 1);
  const [pixels, margins] = measure(sheet, size, width);
  const viewport = useMemo(() => new Viewport(size, pixels, camera), [...size, ...pixels, camera]);
  const [rows, columns] = [viewport.range(0), viewport.range(1)];
  const tiles = useAnswer(
    frozen ? null : { kind: "tiles", sheet: place, plane, rows, columns, cells: pixels },
  );
  const cursor: Pair | null = hovered ?? pinned ?? (size[0] * size[1] === 1 ? [0, 0] : null);
  const element = useAnswer(
    cursor && !frozen ? { kind: "element", sheet: place, index: indexOf(plane, cursor) } : null,
  );

  const actions: Actions = {
    move: (change) => setCamera((last) => change(new Viewport(size, pixels, last))),
    hover: (next) => setHovered((last) => (String(last) === String(next) ? last : next)),
    pin: (next) => {
      setHovered(null);
      setPinned(next);
    },
    zoom: (factor) => {
      const anchor = cursor && viewport.shows(cursor) ? viewport.middle(cursor) : undefined;
      actions.move((current) => current.zoomed(factor, anchor));
    },
    jumpToWorst: () => {
      if (!sheet.worst) return;
      const worst = project(plane, sheet.worst, 0);
      setPlane({ ...plane, index: sheet.worst });
      setCamera(viewport.centred(worst, READABLE_CELL));
      actions.pin(worst);
    },
  };
  const changePlane = (next: Plane) => {
    if (next.rowAxis !== plane.rowAxis || next.columnAxis !== plane.columnAxis) {
      setCamera(WHOLE);
      actions.pin(null);
    }
    setPlane(next);
  };

  const read = cursor && element.reply?.result;
  const readings = read
    ? { ...read, index: subscript(read.index), current: element.current }
    : null;
  // The preview shows the first slice only.
  const shown = tiles.reply ?? (plane === sheet.plane ? preview : null);
  const stale = tiles.waiting && plane !== sheet.plane;
  const pooled = !!shown && Math.max(...shown.result.steps) > 1;
  return (
    <>
      <div class="kp-toolbar">
        {children}
        {!frozen && (
          <span class="kp-push">
            {sheet.worst && sheet.shape.some((length) => length > 1) && (
              <button onClick={actions.jumpToWorst} title="Zoom to the worst element (W)">
                Jump to worst
              </button>
            )}
            {viewport.mostZoom > 1 && <Zoom viewport={viewport} actions={actions} />}
          </span>
        )}
      </div>
      {!frozen && <Slices sheet={sheet} plane={plane} onChange={changePlane} />}
      {tiles.error && <Note tone="bad">{tiles.error}</Note>}
      <div class={stale ? "kp-stale" : ""} aria-busy={!frozen && !tiles.current}>
        <Panels
          sheet={sheet}
          scene={{ viewport, margins, tiles: shown, cursor, dark }}
          width={width}
          picture={plane.picture}
          readings={readings}
          actions={frozen ? null : actions}
        />
      </div>
      <p class="kp-hint">
        {tiles.waiting || element.waiting ? (
          <b>{WAITING}</b>
        ) : (
          !frozen &&
          viewport.mostZoom > 1 &&
          "Point for values. Double-click or Ctrl+scroll to zoom, drag to pan. Keys: arrows, + and −."
        )}
        {pooled &&
          ` A cell covers ${cover(shown.result.steps)} elements: their mean, or their worst error.`}
      </p>
      <div class="kp-spoken" aria-live="polite">
        {!hovered &&
          readings &&
          `${sheet.name}${readings.index}: ` +
            sheet.panels
              .map((panel, at) => `${panel.title} ${readings.readings[at]?.text ?? ""}`)
              .join(", ")}
      </div>
    </>
  );
}

function Zoom({ viewport, actions }: { viewport: Viewport; actions: Actions }) {
  const whole = viewport.zoom === 1;
  // `aria-disabled`, since a disabled button would drop the keyboard's focus.
  return (
    <span class="kp-group" role="group" aria-label="Zoom">
      <button aria-label="Zoom out" aria-disabled={whole} onClick={() => actions.zoom(1 / 2)}>
        −
      </button>
      <button
        aria-label="Zoom in"
        aria-disabled={viewport.zoom === viewport.mostZoom}
        onClick={() => actions.zoom(2)}
      >
        +
      </button>
      <button
        title="Show it all (0)"
        aria-disabled={whole}
        onClick={() => actions.move(() => WHOLE)}
      >
        Fit
      </button>
    </span>
  );
}

/** The entries of a shape or an index that lie along a plane's axes. */
function project(plane: Plane, entries: number[], missing: number): Pair {
  return [entries[plane.rowAxis ?? -1] ?? missing, entries[plane.columnAxis ?? -1] ?? missing];
}

/** The whole index of an element of a plane; null stands for all of a pixel's channels. */
function indexOf(plane: Plane, [row, column]: Pair): (number | null)[] {
  return plane.index.map((fixed, axis) => {
    if (axis === plane.rowAxis) return row;
    if (axis === plane.columnAxis) return column;
    return plane.picture && axis === plane.index.length - 1 ? null : fixed;
  });
}

function subscript(index: (number | null)[]): string {
  return index.length ? `[${index.filter((at) => at !== null).join(", ")}]` : "";
}

function cover([rows, columns]: Pair): string {
  return rows > 1 ? `${rows} × ${columns}` : String(columns);
}
