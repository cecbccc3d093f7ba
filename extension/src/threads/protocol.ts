/**
 * The Threads tab's messages. playground/ui/views/widget/threads.py is the other side.
 * Threads go by their number in the launch, and elements by their row-major offset.
 */
import type { Line } from "../protocol";

export type Mode = "read" | "write" | "atomic";

export interface Figure {
  text: string;
  bad: boolean;
  explanation: string;
}

export interface DrawnArray {
  name: string;
  /** Unlike the name, it is this array's alone. */
  title: string;
  shape: number[];
  dtype: string;
  shared: boolean;
}

/** Shapes are in NumPy's order, so x comes last. */
export interface Outline {
  /** For a launch by element, whose blocks are runs of consecutive elements. */
  over: number[] | null;
  grid: number[];
  block: number[];
  /** The start and the end of each run of blocks that were checked to their end. */
  checked: [number, number][];
  /** The shared ones come first. */
  arrays: DrawnArray[];
  lines: Line[];
  costs: Record<string, (Figure | null)[] | undefined>;
}

export interface Located {
  origin: string;
  label: string;
}

/** A thread's elements or an element's threads. If it is `cut`, there are more. */
export interface Marked {
  array: number | null;
  mode: Mode;
  members: number[];
  cut: boolean;
}

export interface Group extends Located, Marked {
  name: string;
  outside: boolean;
  count: number;
}

export interface Touches {
  /** Null for a block that the check never began. */
  groups: Group[] | null;
  more: number;
}

export interface Step extends Located {
  thread: number;
  block: number;
  count: number;
  /** The steps that are barriers, and the last. */
  stops: number[];
  cut: boolean;
  barrier: boolean;
  origins: string[];
  /** For each thread of the block, a digit that is a place in `ACTIVITIES`. */
  activity: string;
  /** `own` are the chosen thread's. */
  moves: (Marked & { array: number; own: number[]; ownCut: boolean })[];
  /** The first elements of each shared array; null where nothing has written. */
  values: (string | null)[][];
  variables: (Located & { name: string; value: string; fresh: boolean })[];
  moreVariables: number;
}

export const ACTIVITIES = ["absent", "returned", "masked", "partly", "active"] as const;

export type ThreadsRequest = { check: number } & (
  | { kind: "outline" }
  | { kind: "thread"; thread: number }
  | { kind: "touchers"; array: number; offset: number; block: number }
  | { kind: "step"; thread: number; step: number; barriers: boolean }
);

export interface ThreadsResults {
  outline: Outline;
  thread: Touches;
  touchers: Touches;
  step: { step: Step | null };
}
