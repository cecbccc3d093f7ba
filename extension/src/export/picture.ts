/** An array's bytes as numbers, and those as a picture, a heatmap or a line. */
import palette from "../../../playground/ui/views/heatmaps/palette.json";
import type { Carried } from "./protocol";

export type Values = ArrayLike<number | bigint>;

const MOST_CELLS = 2048; // on a side
const LINE = [1200, 400] as const;
const SMALLEST_PICTURE = 8;
const VIEWS: Record<string, new (buffer: ArrayBuffer, start: number, length: number) => Values> = {
  ...{ bool: Uint8Array, u8: Uint8Array, u16: Uint16Array, u32: Uint32Array, u64: BigUint64Array },
  ...{ i8: Int8Array, i16: Int16Array, i32: Int32Array, i64: BigInt64Array },
  ...{ f32: Float32Array, f64: Float64Array },
};

function fromHalf(bits: number): number {
  const [exponent, digits] = [(bits >> 10) & 31, bits & 1023];
  const finite = (exponent ? 1024 + digits : 2 * digits) * 2 ** (exponent - 25);
  return (bits >> 15 ? -1 : 1) * (exponent < 31 ? finite : digits ? NaN : Infinity);
}

export function valuesOf({ type, shape }: Carried, bytes: Uint8Array): Values {
  const [buffer, size] = [bytes.buffer as ArrayBuffer, shape.reduce((a, b) => a * b, 1)];
  const View = VIEWS[type];
  if (View) return new View(buffer, 0, size);
  const halves = new Uint16Array(buffer, 0, size);
  if (type === "f16") return Float32Array.from(halves, fromHalf);
  return new Float32Array(Uint32Array.from(halves, (bits) => bits << 16).buffer);
}

export function finiteRange(values: Values): [number, number] {
  let [low, high] = [Infinity, -Infinity];
  for (let at = 0; at < values.length; at++) {
    const value = Number(values[at]);
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

const channels = (colour: string) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
const [NAN, INFINITE] = [channels(palette.nan.colour), channels(palette.infinite.colour)];
const RAMP = Array.from({ length: 256 }, (_, step) => {
  const { stops } = palette.value;
  const place = (step / 255) * (stops.length - 1);
  const [a = [], b = []] = [Math.floor, Math.ceil].map((to) => channels(stops[to(place)] ?? ""));
  return a.map((low, channel) => low + ((b[channel] ?? 0) - low) * (place % 1));
});
export const GRADIENT = `linear-gradient(to right, ${palette.value.stops.join()})`;

export interface Drawn {
  kind: "picture" | "heatmap" | "line";
  /** The leading axes that are shown only at index 0. */
  fixed: number;
}

export function draw(canvas: HTMLCanvasElement, array: Carried, values: Values): Drawn {
  const [low, high] = finiteRange(values);
  const share = (value: number) =>
    high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5;
  const long = array.shape.filter((length) => length > 1);
  if (long.length < 2) {
    drawLine(canvas, values, share);
    return { kind: "line", fixed: 0 };
  }
  const [a = 0, b = 0, c = 0] = long.slice(-3);
  const isPicture = (c === 3 || c === 4) && Math.min(a, b) >= SMALLEST_PICTURE;
  const [rows = 0, columns = 0, depth = 1] = long.slice(isPicture ? -3 : -2);
  // Filters overshoot a little, which should not change an image's exposure.
  const fits = (top: number) => low >= -0.1 * top && high >= 0.1 * top && high <= 1.1 * top;
  const white = array.type === "u8" ? 255 : [1, 255].find(fits);
  const width = (canvas.width = Math.min(columns, MOST_CELLS));
  const height = (canvas.height = Math.min(rows, MOST_CELLS));
  const image = new ImageData(width, height);
  image.data.fill(255);
  for (let cell = 0; cell < width * height; cell++) {
    const row = Math.floor((Math.floor(cell / width) * rows) / height);
    const at = (row * columns + Math.floor(((cell % width) * columns) / width)) * depth;
    for (let channel = 0; channel < depth; channel++) {
      const value = Number(values[at + channel]);
      if (!Number.isFinite(value)) {
        image.data.set([...(Number.isNaN(value) ? NAN : INFINITE), 255], 4 * cell);
        break;
      }
      if (isPicture) image.data[4 * cell + channel] = 255 * (white ? value / white : share(value));
      else image.data.set(RAMP[Math.round(255 * share(value))] ?? [], 4 * cell);
    }
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  canvas.style.aspectRatio = String(Math.min(4, Math.max(0.75, columns / rows)));
  canvas.style.objectFit = columns > 4 * rows || rows > 4 * columns ? "fill" : "contain";
  return { kind: isPicture ? "picture" : "heatmap", fixed: long.length - (isPicture ? 3 : 2) };
}

/** An element that is not finite breaks the line, and is marked along the top. */
function drawLine(canvas: HTMLCanvasElement, values: Values, share: (value: number) => number) {
  const [width, height] = ([canvas.width, canvas.height] = LINE);
  const pen = canvas.getContext("2d");
  if (!pen) return;
  Object.assign(pen, { strokeStyle: "#4a90c8", lineWidth: 3, lineJoin: "round" });
  const step = Math.max(1, Math.floor(values.length / width));
  for (let first = 0, joined = false; first < values.length; first += step) {
    const x = (first / Math.max(1, values.length - 1)) * width;
    const part = Array.from({ length: step }, (_, n) => Number(values[first + n] ?? values[first]));
    const odd = part.find((value) => !Number.isFinite(value));
    if (odd !== undefined) {
      pen.fillStyle = (Number.isNaN(odd) ? palette.nan : palette.infinite).colour;
      pen.fillRect(x - 3, 0, 6, 12);
    }
    const ends = finiteRange(part).filter(Number.isFinite);
    for (const end of ends)
      pen[joined ? "lineTo" : "moveTo"](x, (height - 16) * (1 - share(end)) + 8);
    joined = ends.length > 0;
  }
  pen.stroke();
}
