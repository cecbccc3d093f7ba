/** The line plot of 1-D data. Each cell spans its least and greatest value, so spikes survive. */
import type { Panel } from "../protocol";
import { clipped, type Context, ink, paintFrame, type Scene } from "./paint";
import { lineStyle } from "./palette";

const INSET = 8; // pixels above the highest point and below the lowest

export function paintLines(context: Context, scene: Scene, panels: Panel[], height: number): void {
  const { viewport, tiles, cursor } = scene;
  paintFrame(context, scene, height);
  if (!tiles) return;
  const { columns, steps, ticks } = tiles.result;
  const toY = (fraction: number) => height - INSET - fraction * (height - 2 * INSET);
  const dotted = viewport.scale[1] >= 10 && steps[1] === 1;

  context.textAlign = "right";
  for (const [fraction, text] of ticks) {
    context.fillText(text, -6, toY(fraction), scene.margins.left - 8);
    context.fillRect(-3, toY(fraction), 2, 1);
  }
  clipped(context, viewport.pixels[1], height, () => {
    context.lineJoin = "round";
    panels.forEach((panel, place) => {
      const line = tiles.buffers[tiles.result.panels[place]?.line ?? -1];
      if (!line) return;
      const style = lineStyle(panel.run, scene.dark);
      const count = line.byteLength / 8;
      const read = (at: number) => toY(line.getFloat32(at * 4, true));
      const [dots, band] = [new Path2D(), new Path2D()];
      const edges = [new Path2D(), new Path2D()] as const;
      for (let cell = 0; cell < count; cell++) {
        const x = viewport.toPixel(1, Math.min(columns[0] + (cell + 0.5) * steps[1], columns[1]));
        const [low, high] = [read(cell), read(count + cell)];
        if (Number.isNaN(low)) continue;
        const joined = cell > 0 && !Number.isNaN(read(cell - 1));
        edges[0][joined ? "lineTo" : "moveTo"](x, low);
        edges[1][joined ? "lineTo" : "moveTo"](x, high);
        const wide = viewport.scale[1] * steps[1];
        band.rect(x - wide / 2, high, wide, low - high);
        if (dotted || !joined) {
          dots.moveTo(x, low);
          dots.arc(x, low, style.width / 2 + 1.5, 0, 2 * Math.PI);
        }
      }
      context.strokeStyle = context.fillStyle = style.colour;
      context.lineWidth = style.width;
      context.setLineDash(style.dash);
      context.globalAlpha = 0.2;
      context.fill(band);
      context.globalAlpha = 1;
      context.stroke(edges[0]);
      if (steps[1] > 1) context.stroke(edges[1]);
      context.fill(dots);
    });
    if (cursor) {
      context.fillStyle = ink(scene).faint;
      context.fillRect(Math.floor(viewport.middle(cursor)[1]), 0, 1, height);
    }
  });
}
