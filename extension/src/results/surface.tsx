/** A canvas that turns the pointer and the keys into moves of the shared viewport and cursor. */
import { useLayoutEffect, useRef } from "preact/hooks";

import { clamp } from "../parts";
import type { Pair } from "../protocol";
import type { Context, Scene } from "./paint";
import { type Camera, pair, type Viewport, WHOLE } from "./viewport";

const SNAP = 9; // pixels within which the pointer takes the element in a ring
const ARROWS: Record<string, Pair | undefined> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

export interface Actions {
  move: (change: (viewport: Viewport) => Camera) => void;
  hover: (element: Pair | null) => void;
  pin: (element: Pair | null) => void;
  zoom: (factor: number) => void;
  jumpToWorst: () => void;
}

interface Props {
  scene: Scene;
  height: number;
  label: string;
  targets: Pair[];
  actions: Actions | null;
  paint: (context: Context) => void;
}

export function Surface({ scene, height, label, targets, actions, paint }: Props) {
  const { viewport, margins, cursor } = scene;
  const canvas = useRef<HTMLCanvasElement>(null);
  const drag = useRef<{ last: Pair; travelled: number } | null>(null);
  const fullWidth = margins.left + viewport.pixels[1] + margins.right;
  const fullHeight = margins.top + height + margins.bottom;

  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context) return;
    const density = window.devicePixelRatio;
    // Setting the size also clears the canvas and its drawing state.
    context.canvas.width = Math.round(fullWidth * density);
    context.canvas.height = Math.round(fullHeight * density);
    context.scale(density, density);
    context.translate(margins.left, margins.top);
    paint(context);
  });

  const locate = (event: MouseEvent): Pair => {
    const box = canvas.current?.getBoundingClientRect() ?? { top: 0, left: 0 };
    return [event.clientY - box.top - margins.top, event.clientX - box.left - margins.left];
  };
  const pick = ([y, x]: Pair): Pair | null => {
    const distance = (element: Pair) => {
      const middle = viewport.middle(element);
      return Math.hypot(middle[0] - y, middle[1] - x);
    };
    const nearest = targets.toSorted((one, other) => distance(one) - distance(other))[0];
    if (nearest && distance(nearest) <= SNAP) return nearest;
    return y < 0 || x < 0 || y > height || x > viewport.pixels[1]
      ? null
      : viewport.elementAt([y, x]);
  };

  const onPointerMove = (event: PointerEvent) => {
    const pixel = locate(event);
    if (!drag.current) {
      actions?.hover(pick(pixel));
      return;
    }
    const { last, travelled } = drag.current;
    const by = pair((axis) => pixel[axis] - last[axis]);
    drag.current = { last: pixel, travelled: travelled + Math.hypot(...by) };
    actions?.move((current) => current.panned(by));
  };

  const onWheel = (event: WheelEvent) => {
    // A plain wheel scrolls the notebook until this panel has been chosen.
    if (!actions || !(event.ctrlKey || document.activeElement === canvas.current)) return;
    if (!event.ctrlKey && event.deltaY > 0 && viewport.zoom === 1) return;
    event.preventDefault();
    const notches = clamp(event.deltaY * (event.deltaMode ? 30 : 1), -60, 60) / 60;
    const pixel = locate(event);
    actions.move((current) => current.zoomed(1.5 ** -notches, pixel));
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (!actions || event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    if (arrow) {
      const from = cursor ?? pair((axis) => viewport.range(axis)[0]);
      const stride = (axis: 0 | 1) => (event.shiftKey ? Math.ceil(viewport.span[axis] / 8) : 1);
      const to = pair((axis) =>
        clamp(from[axis] + (cursor ? arrow[axis] * stride(axis) : 0), 0, viewport.size[axis] - 1),
      );
      actions.pin(to);
      if (!viewport.shows(to)) actions.move((current) => current.centred(to));
    } else if (event.key === "+" || event.key === "=") actions.zoom(2);
    else if (event.key === "-") actions.zoom(1 / 2);
    else if (event.key === "0") actions.move(() => WHOLE);
    else if (event.key === "w") actions.jumpToWorst();
    else {
      if (event.key === "Escape") actions.pin(null);
      return;
    }
    event.preventDefault();
  };

  return (
    <canvas
      ref={canvas}
      class={viewport.zoom > 1 ? "kp-zoomed" : ""}
      style={{ width: `${fullWidth}px`, height: `${fullHeight}px` }}
      role={actions ? "application" : "img"}
      aria-label={actions ? `${label}. Arrow keys choose an element; plus and minus zoom.` : label}
      tabIndex={actions ? 0 : undefined}
      onPointerDown={(event) => {
        if (event.button !== 0) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        drag.current = { last: locate(event), travelled: 0 };
      }}
      onPointerUp={(event) => {
        if (drag.current && drag.current.travelled < 4) actions?.pin(pick(locate(event)));
        drag.current = null;
      }}
      onPointerCancel={() => (drag.current = null)}
      onPointerMove={onPointerMove}
      onPointerLeave={() => actions?.hover(null)}
      onDblClick={(event) => {
        const pixel = locate(event);
        actions?.move((current) => current.zoomed(event.shiftKey ? 1 / 4 : 4, pixel));
      }}
      onWheel={onWheel}
      onKeyDown={onKeyDown}
    />
  );
}
