/** Colours for the codes that Python sends. Wrong and special elements have a pattern as well. */
import table from "../../../playground/ui/views/heatmaps/palette.json";

interface Ramp {
  first: number;
  count: number;
  stops: string[];
  darkStops?: string[];
}

export const { value, close, wrong } = table;
export const specials = [table.nan, table.infinite, table.unwritten];
export const FIRST_SPECIAL = table.nan.code;

export function stops(ramp: Ramp, dark: boolean): string[] {
  return (dark ? ramp.darkStops : undefined) ?? ramp.stops;
}

function channels(colour = "#000000"): number[] {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

/** Red, green, blue and alpha for each code. */
function build(dark: boolean): Uint8ClampedArray {
  const colours = new Uint8ClampedArray(256 * 4).fill(255);
  for (const ramp of [value, close, wrong]) {
    const anchors = stops(ramp, dark);
    for (let step = 0; step < ramp.count; step++) {
      const place = (step / (ramp.count - 1)) * (anchors.length - 1);
      const to = channels(anchors[Math.ceil(place)]);
      const blend = channels(anchors[Math.floor(place)]).map(
        (from, channel) => from + ((to[channel] ?? 0) - from) * (place % 1),
      );
      colours.set(blend, (ramp.first + step) * 4);
    }
  }
  for (const special of specials) colours.set(channels(special.colour), special.code * 4);
  return colours;
}

const [LIGHT, DARK] = [build(false), build(true)];

export function colours(dark: boolean): Uint8ClampedArray {
  return dark ? DARK : LIGHT;
}

/** Whether this pixel of a faulty element is part of its pattern: hatching, dots, bars or stripes. */
export function inked(code: number, x: number, y: number): boolean {
  if (code < FIRST_SPECIAL) return code >= wrong.first && (x + 5 * y) % 6 === 0;
  if (code === table.nan.code) return x % 6 < 2 && y % 6 < 2;
  if (code === table.infinite.code) return y % 5 === 2;
  return code === table.unwritten.code && (x + y) % 7 < 2;
}

export const inks = {
  light: { faint: "#59636e", frame: "#c9d0d8", fault: "#c62828", reference: "#c3cad3" },
  dark: { faint: "#9ea7b3", frame: "#454c56", fault: "#ff8a7a", reference: "#59626e" },
};

const SERIES = ["#2f7fd1", "#e07b18", "#1f9e78", "#b063c9"];
const DASHES = [[], [6, 5], [2, 3], [9, 3, 2, 3]];

/** How a run's line is drawn; the reference (null) is a broad band beneath the others. */
export function lineStyle(run: number | null, dark: boolean) {
  if (run === null) return { colour: inks[dark ? "dark" : "light"].reference, width: 5, dash: [] };
  const dash = DASHES[(run + Math.floor(run / 4)) % 4] ?? [];
  return { colour: SERIES[run % 4] ?? "", width: 1.5, dash };
}
