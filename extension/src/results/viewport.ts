/** The part of a slice in view. All panels of a sheet share one, which links their zoom and pan. */
import { clamp } from "../parts";
import type { Pair } from "../protocol";

const LARGEST_CELL = 80; // pixels

/** Pairs are (rows, columns), like an index. */
export interface Camera {
  zoom: number;
  centre: Pair;
}

export const WHOLE: Camera = { zoom: 1, centre: [0, 0] };

export function pair(make: (axis: 0 | 1) => number): Pair {
  return [make(0), make(1)];
}

export class Viewport {
  /** The first element in view and how many are, in fractions of an element. */
  readonly start: Pair;
  readonly span: Pair;
  /** Pixels for one element. */
  readonly scale: Pair;
  readonly zoom: number;
  readonly mostZoom: number;
  private readonly fit: number;

  constructor(
    readonly size: Pair,
    readonly pixels: Pair,
    camera: Camera,
  ) {
    // A thin array is stretched; its short axis stays whole until the long one catches up.
    this.fit = Math.min(...pair((axis) => (size[axis] > 1 ? pixels[axis] / size[axis] : 1e6)));
    this.mostZoom = Math.max(1, LARGEST_CELL / this.fit);
    this.zoom = clamp(camera.zoom, 1, this.mostZoom);
    this.span = pair((axis) => clamp(pixels[axis] / (this.fit * this.zoom), 1, size[axis]));
    this.scale = pair((axis) => pixels[axis] / this.span[axis]);
    this.start = pair((axis) =>
      clamp(camera.centre[axis] - this.span[axis] / 2, 0, size[axis] - this.span[axis]),
    );
  }

  /** The elements that are at least partly in view along one axis. */
  range(axis: 0 | 1): Pair {
    const stop = Math.ceil(this.start[axis] + this.span[axis] - 1e-6);
    return [Math.floor(this.start[axis] + 1e-6), Math.min(stop, this.size[axis])];
  }

  toPixel(axis: 0 | 1, position: number): number {
    return (position - this.start[axis]) * this.scale[axis];
  }

  toPosition(axis: 0 | 1, pixel: number): number {
    return this.start[axis] + pixel / this.scale[axis];
  }

  /** The pixel in the middle of an element. */
  middle(element: Pair): Pair {
    return pair((axis) => this.toPixel(axis, element[axis] + 0.5));
  }

  elementAt(pixel: Pair): Pair {
    return pair((axis) =>
      clamp(Math.floor(this.toPosition(axis, pixel[axis])), 0, this.size[axis] - 1),
    );
  }

  shows(element: Pair): boolean {
    const [y, x] = this.middle(element);
    return y >= 0 && x >= 0 && y <= this.pixels[0] && x <= this.pixels[1];
  }

  panned(by: Pair): Camera {
    const centre = pair((axis) => this.toPosition(axis, this.pixels[axis] / 2 - by[axis]));
    return { zoom: this.zoom, centre };
  }

  /** What lies under `pixel` stays there. */
  zoomed(factor: number, pixel: Pair = pair((axis) => this.pixels[axis] / 2)): Camera {
    const next = new Viewport(this.size, this.pixels, { ...WHOLE, zoom: this.zoom * factor });
    const centre = pair(
      (axis) =>
        this.toPosition(axis, pixel[axis]) +
        (this.pixels[axis] / 2 - pixel[axis]) / next.scale[axis],
    );
    return { zoom: next.zoom, centre };
  }

  /** Centred on an element, with cells of this many pixels, or at the present zoom. */
  centred(element: Pair, cell?: number): Camera {
    return {
      zoom: cell ? cell / this.fit : this.zoom,
      centre: pair((axis) => element[axis] + 0.5),
    };
  }
}
