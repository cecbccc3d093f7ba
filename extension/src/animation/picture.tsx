/** The canvas, and the pointer on it. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { colours, lineStyle } from "../results/palette";
import type { Player } from "./player";
import type { Frame } from "./protocol";

const [TALLEST, WIDEST, THINNEST, LINE_HEIGHT] = [512, 768, 48, 260]; // CSS pixels
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
const KEYS = "Arrow keys move the pointer, and Space presses it.";

// One image for each canvas, or every frame would leave a megabyte for the collector.
const images = new WeakMap<HTMLCanvasElement, ImageData>();

function resize(canvas: HTMLCanvasElement, width: number, height: number): void {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

function paintPixels(canvas: HTMLCanvasElement, frame: Frame, data: DataView, dark: boolean) {
  const [height, width] = frame.size;
  resize(canvas, width, height);
  let image = images.get(canvas);
  if (image?.width !== width || image.height !== height)
    images.set(canvas, (image = new ImageData(width, height)));
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (frame.kind === "heatmap") {
    const words = new Uint32Array(image.data.buffer);
    const table = new Uint32Array(colours(dark).buffer);
    for (let at = 0; at < words.length; at++) words[at] = table[bytes[at] ?? 0] ?? 0;
  } else {
    const channels = image.data.fill(255);
    for (let from = 0, to = 0; from < bytes.length; from++, to += from % 3 ? 1 : 2)
      channels[to] = bytes[from] ?? 0;
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

function paintLine(canvas: HTMLCanvasElement, frame: Frame, data: DataView, dark: boolean) {
  const [width, height] = [WIDEST * devicePixelRatio, LINE_HEIGHT * devicePixelRatio];
  resize(canvas, Math.round(width), Math.round(height));
  const [context, count] = [canvas.getContext("2d"), frame.size[1]];
  if (!context) return;
  const lineWidth = 1.5 * devicePixelRatio;
  context.clearRect(0, 0, width, height);
  Object.assign(context, { lineWidth, lineJoin: "round", lineCap: "round" });
  context.strokeStyle = lineStyle(0, dark).colour;
  context.beginPath();
  let joined = false;
  for (let column = 0; column < count; column++)
    for (const row of [0, 1]) {
      const share = data.getFloat32(4 * (row * count + column), true);
      const x = ((column + 0.5) / count) * width;
      const y = lineWidth + (1 - share) * (height - 2 * lineWidth);
      if (!joined) context.moveTo(x, y);
      joined = !Number.isNaN(share);
      if (joined) context.lineTo(x + row / 100, y); // a lone point needs some length to be drawn
    }
  context.stroke();
}

function sizeOf({ kind, shape: [rows = 1, columns = 1] }: Frame): [number, number] {
  if (kind === "line") return [WIDEST, LINE_HEIGHT];
  const scale = Math.min(TALLEST / rows, WIDEST / columns);
  return [Math.max(THINNEST, columns * scale), Math.max(THINNEST, rows * scale)];
}

export function Picture(props: {
  player: Player;
  still: string;
  hasPointer: boolean;
  dark: boolean;
}) {
  const { player, dark } = props;
  const { pixels, pointer } = player;
  const { frame } = player.progress;
  const canvas = useRef<HTMLCanvasElement>(null);
  const [mark, setMark] = useState<{ left: string; top: string } | null>(null);
  useLayoutEffect(() => {
    const paint = frame.kind === "line" ? paintLine : paintPixels;
    if (canvas.current && pixels) paint(canvas.current, frame, pixels, dark);
  }, [pixels, dark]);

  const follow = (event: PointerEvent) => {
    const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
    player.point((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
    setMark(null);
  };
  const release = () => player.press(false);
  const handlers = {
    onPointerMove: follow,
    onPointerDown: (event: PointerEvent) => {
      if (event.button) return;
      (event.currentTarget as HTMLElement).setPointerCapture(event.pointerId);
      follow(event);
      player.press(true);
    },
    onLostPointerCapture: release,
    onKeyUp: (event: KeyboardEvent) => event.key === " " && release(),
    onBlur: () => {
      release();
      setMark(null);
    },
    onKeyDown: (event: KeyboardEvent) => {
      const [right, down] = ARROWS[event.key] ?? [0, 0];
      if (event.key === " ") player.press(true);
      else if (!right && !down) return;
      event.preventDefault();
      const [rows = 1, columns = 1] = frame.kind === "line" ? [64, ...frame.shape] : frame.shape;
      const [dx, dy] = [right / Math.min(columns, 64), down / Math.min(rows, 64)];
      player.point(pointer.across + dx, pointer.down + dy);
      setMark({ left: `${100 * pointer.across}%`, top: `${100 * pointer.down}%` });
    },
  };

  const [width, height] = sizeOf(frame);
  const live = props.hasPointer && !player.ended;
  const label = `Animated ${frame.kind}: ${frame.caption}`;
  const enlarged = frame.kind !== "line" && frame.size[1] <= width;
  return (
    <div
      class={`kp-picture${live ? " kp-pointable" : ""}${enlarged ? " kp-enlarged" : ""}`}
      style={{ width: `${width}px`, aspectRatio: `${width} / ${height}` }}
      role={live ? "application" : "img"}
      aria-label={live ? `${label}. ${KEYS}` : label}
      tabIndex={live ? 0 : undefined}
      {...(live ? handlers : {})}
    >
      {pixels ? (
        <canvas ref={canvas} />
      ) : (
        <img src={`data:image/png;base64,${props.still}`} alt="" draggable={false} />
      )}
      {mark && <i class="kp-mark" style={mark} />}
    </div>
  );
}
