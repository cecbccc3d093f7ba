/** Lays a sheet's panels out: a column for each run, or for 1-D data strips beneath a line plot. */
import { useMemo } from "preact/hooks";

import { clamp } from "../parts";
import type { Pair, Panel, Reading, Sheet } from "../protocol";
import { Legend, LineKeys } from "./legend";
import { paintLines } from "./lines";
import { type Margins, paintHeatmap, rasterise, rings, type Scene } from "./paint";
import { type Actions, Surface } from "./surface";

const GAP = 10; // between columns, as in results.css
const STRIP_CAPTION = 250; // as in results.css
const CAPTION_BESIDE = 520; // the least width at which a strip has its caption beside it
const PLOT_HEIGHT = 170;
const MOST_STRETCH = 4;

/** The size of a panel's cells, and the room around them. */
export function measure(sheet: Sheet, size: Pair, width: number): [Pair, Margins] {
  if (sheet.shape.length < 2) {
    const margins = { left: plotted(sheet) ? 48 : 2, top: 2, right: 10, bottom: 2 };
    const caption = width >= CAPTION_BESIDE ? STRIP_CAPTION : 0;
    const room = width - caption - margins.left - margins.right;
    return [[28, Math.min(room, 120 * size[1])], margins];
  }
  const margins = { left: 10 + 6 * String(size[0] - 1).length, top: 16, right: 9, bottom: 9 };
  const columns = arrange(sheet).length;
  const across = clamp(Math.floor(width / 200), 1, Math.min(columns, 4));
  const room = Math.floor((width + GAP) / across) - GAP - margins.left - margins.right;
  const ratio = clamp(size[0] / size[1], 1 / MOST_STRETCH, MOST_STRETCH);
  const wide = Math.min(
    room,
    (sheet.panels.length > 3 ? 250 : 300) / ratio,
    460,
    80 * Math.max(...size),
  );
  return [[Math.round(wide * ratio), Math.round(wide)], margins];
}

/** What each column holds: places of panels, and the legend if it fits among them. */
function arrange({ panels }: Sheet): (number | "legend")[][] {
  const places = [...panels.keys()];
  if (panels.length < 3) return [...places.map((place) => [place]), ["legend"]];
  if (panels.length === 3) return places.map((place) => [place]);
  const runs = [...new Set(panels.map((panel) => panel.run))];
  const columns = runs.map((run) => places.filter((place) => panels[place]?.run === run));
  // The reference has no error panel, which leaves room beneath it.
  const [first = [], ...others] = columns;
  return first.length === 1 ? [[...first, "legend"], ...others] : columns;
}

interface Props {
  sheet: Sheet;
  scene: Scene;
  width: number;
  picture: boolean;
  readings: { index: string; readings: Reading[]; current: boolean } | null;
  actions: Actions | null;
}

export function Panels(props: Props) {
  const { sheet, scene, picture, actions } = props;
  const legend = <Legend sheet={sheet} picture={picture} dark={scene.dark} />;
  const heatmaps = sheet.panels.map((panel, place) => <Heatmap {...props} {...{ panel, place }} />);

  if (sheet.shape.length < 2) {
    const plot = { ...scene, margins: { ...scene.margins, top: 16, bottom: 6 } };
    return (
      <div class={`kp-strips ${props.width >= CAPTION_BESIDE ? "kp-captioned" : ""}`}>
        {plotted(sheet) && (
          <figure class="kp-plot">
            <Surface
              scene={plot}
              height={PLOT_HEIGHT}
              label={`Line plot of ${sheet.name}`}
              targets={[]}
              actions={actions}
              paint={(context) => paintLines(context, plot, sheet.panels, PLOT_HEIGHT)}
            />
            <LineKeys panels={sheet.panels} dark={scene.dark} />
          </figure>
        )}
        {heatmaps}
        <div style={{ paddingLeft: `${scene.margins.left}px` }}>{legend}</div>
      </div>
    );
  }
  const { left, right } = scene.margins;
  const style = {
    "--kp-column": `${Math.max(scene.viewport.pixels[1], 150) + left + right}px`,
    "--kp-left": `${left}px`,
  };
  const columns = arrange(sheet);
  return (
    <div class="kp-columns" style={style}>
      {" "}
      {columns.map((column) => (
        <div>{column.map((item) => (item === "legend" ? legend : heatmaps[item]))}</div>
      ))}{" "}
      {!columns.flat().includes("legend") && legend}{" "}
    </div>
  );
}

function Heatmap({
  scene,
  panel,
  place,
  readings,
  actions,
}: Props & { panel: Panel; place: number }) {
  const { viewport, tiles, dark } = scene;
  const image = useMemo(() => rasterise(scene, place), [viewport, tiles, dark]);
  const reading = readings?.readings[place];
  const faulty = reading ? reading.faulty : panel.faulty;
  return (
    <figure class="kp-panel" aria-label={panel.title}>
      <figcaption title={panel.title}>{panel.title}</figcaption>
      <Surface
        scene={scene}
        height={viewport.pixels[0]}
        label={`${panel.title}: ${panel.caption}`}
        targets={rings(scene, place)}
        actions={actions}
        paint={(context) => paintHeatmap(context, scene, place, image, panel.blank)}
      />
      <div
        class={`kp-reading ${faulty ? "kp-bad" : reading ? "" : "kp-faint"}`}
        title={reading?.text ?? panel.caption}
        aria-busy={readings?.current === false}
      >
        {reading && <span class="kp-faint">{readings.index} </span>}
        {faulty && "✕ "}
        {reading?.text ?? panel.caption}
      </div>
    </figure>
  );
}

/** A single number, such as a total, has no line to draw. */
function plotted({ shape }: Sheet): boolean {
  return shape.length === 1 && shape[0] !== 1;
}
