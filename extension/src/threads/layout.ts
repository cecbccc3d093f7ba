/** Lays any shape out as planes of rows and columns, and names threads and elements. */
import type { DrawnArray, Outline } from "./protocol";

const SLACK = 4; // a padded tile, such as 32 × 33, still fits one window
const CHANNELS = 4; // a last axis this short lies along the rows, as a picture's does

export const product = (shape: number[]) => shape.reduce((size, length) => size * length, 1);

export function unravel(offset: number, shape: number[]): number[] {
  return shape.map((length, axis) => Math.floor(offset / product(shape.slice(axis + 1))) % length);
}

export function ravel(index: number[], shape: number[]): number | null {
  const inside = (at: number, axis: number) => at >= 0 && at < (shape[axis] ?? 0);
  if (index.length !== shape.length || !index.every(inside)) return null;
  return index.reduce((offset, at, axis) => offset * (shape[axis] ?? 1) + at, 0);
}

export class Layout {
  readonly size: number;
  readonly rows: number;
  readonly columns: number;
  /** Of a window. */
  readonly height: number;
  readonly width: number;
  /** One axis, folded into rows. */
  readonly folded: boolean;
  /** Two axes lie along a row, so a column's number is no index. */
  readonly merged: boolean;

  constructor(shape: number[], side: number) {
    const axes = shape.filter((length) => length !== 1);
    this.size = product(shape);
    this.folded = axes.length < 2;
    this.merged = axes.length > 2 && (axes.at(-1) ?? 0) <= CHANNELS;
    const across = this.merged ? 2 : 1;
    this.columns = this.folded ? Math.min(this.size, side) : product(axes.slice(-across));
    this.rows = this.folded ? Math.ceil(this.size / this.columns) : (axes.at(-across - 1) ?? 1);
    this.height = this.rows <= side + SLACK ? this.rows : side;
    this.width = this.columns <= side + SLACK ? this.columns : side;
  }

  get plane(): number {
    return this.rows * this.columns;
  }

  row = (offset: number) => Math.floor(offset / this.columns) % this.rows;
  column = (offset: number) => offset % this.columns;

  /** The first offset of the window that holds this one. */
  corner(offset: number): number {
    const down = this.row(offset) % this.height;
    return offset - down * this.columns - (this.column(offset) % this.width);
  }

  /** The offsets in that window, row by row. */
  window(corner: number): number[][] {
    const height = Math.min(this.height, this.rows - this.row(corner));
    const width = Math.min(this.width, this.columns - this.column(corner));
    return Array.from({ length: height }, (_, down) =>
      Array.from({ length: width }, (_, across) => corner + down * this.columns + across).filter(
        (offset) => offset < this.size,
      ),
    );
  }

  /** Null beyond an edge. */
  moved(offset: number, down: number, across: number, planes = 0): number | null {
    const [row, column] = [this.row(offset) + down, this.column(offset) + across];
    const inPlane = row >= 0 && row < this.rows && column >= 0 && column < this.columns;
    const to = offset + planes * this.plane + down * this.columns + across;
    return (inPlane || this.folded) && to >= 0 && to < this.size ? to : null;
  }
}

const tuple = (parts: number[]) => (parts.length === 1 ? `${parts[0]}` : `(${parts.join(", ")})`);

/** In x, y, z order, as the findings have them. */
export const coordinates = (offset: number, shape: number[]) =>
  tuple(unravel(offset, shape).reverse());

export const blockOf = (outline: Outline, thread: number) =>
  Math.floor(thread / product(outline.block));

export function threadName(outline: Outline, thread: number): string {
  if (outline.over) return tuple(unravel(thread, outline.over));
  const within = coordinates(thread % product(outline.block), outline.block);
  return `${within} of block ${coordinates(blockOf(outline, thread), outline.grid)}`;
}

export const indexName = (offset: number, shape: number[]) =>
  `[${unravel(offset, shape).join(", ") || "()"}]`;

export const elementName = (array: DrawnArray, offset: number) =>
  array.name + indexName(offset, array.shape);

export const isChecked = (outline: Outline, block: number) =>
  outline.checked.some(([start, end]) => start <= block && block < end);

export const isPartial = (outline: Outline) =>
  outline.checked.reduce((sum, [start, end]) => sum + end - start, 0) < product(outline.grid);
