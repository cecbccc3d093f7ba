/** What Python sends. playground/ui/views/widget/protocol.py is the other side. */
import type { ThreadsRequest, ThreadsResults } from "./threads/protocol";
import type { TimingRequest, TimingResults, VersionTable } from "./timing/protocol";

export interface Samples {
  median: number;
  low: number;
  high: number;
  count: number;
  text: string;
  spread: string;
}

export interface Timing {
  kernel: Samples;
  compile: string;
  upload: { seconds: number; text: string };
  download: { seconds: number; text: string };
  total: string;
  bandwidth: string;
  speedup: string;
  clock: string;
  software: boolean;
  prints: boolean;
}

/** From the simulator's counts. */
export interface Rates {
  operations: string;
  bytes: string;
  rate: string;
  intensity: string;
  estimated: boolean;
  counted: string;
}

export type Tone = "good" | "bad" | "warn" | "plain";

export interface Finding {
  severity: string;
  mark: string;
  tone: Tone;
  kind: string;
  message: string;
  times: string;
  places: {
    origin: string;
    label: string;
    parts: [before: string, marked: string, after: string];
  }[];
  hint: string;
  threads: number[];
  element: [array: number, offset: number] | null;
}

export interface Check {
  label: string;
  state: "off" | "pending" | "partial" | "complete";
  verdict: string;
  mark: string;
  tone: Tone;
  reason: string;
  findings: Finding[];
  more: string;
  traced: boolean;
  /** A longer check would cover more. */
  unfinished: boolean;
  /** Otherwise it shows nothing new, and only the Threads tab offers it. */
  listed: boolean;
}

/** The label of the run on this page's GPU. */
export const PAGE = "browser";

export interface Run {
  label: string;
  verdict: string;
  mark: string;
  tone: Tone;
  device: string;
  time: string;
  largest_error: string;
  tolerance: string;
  reason: string;
  error: string;
  warnings: string[];
  launch: string;
  listings: string[];
  timing: Timing | null;
  rates: Rates | null;
  /** Whether it can be set against its device's roof. */
  roofed: boolean;
}

export interface Argument {
  name: string;
  summary: string;
  origin: string;
}

/** The axes that run down and across; `index` fixes the others. */
export interface Plane {
  rowAxis: number | null;
  columnAxis: number | null;
  index: number[];
  picture: boolean;
}

export interface Panel {
  kind: "reference" | "value" | "error";
  title: string;
  run: number | null;
  caption: string;
  faulty: boolean;
  /** An error panel with no error to draw. */
  blank: boolean;
}

export interface Sheet {
  name: string;
  shape: number[];
  dtype: string;
  panels: Panel[];
  ends: [string, string] | null;
  largestClose: string;
  largestWrong: string | null;
  specials: number[];
  worst: number[] | null;
  faulty: boolean;
  plane: Plane;
}

export interface Summary {
  name: string;
  against: string;
  /** Those of the controls' parameters in these runs, in words. */
  values: string;
  notes: string[];
  runs: Run[];
  /** The labels of runs that are still to come. */
  awaited: string[];
  checks: Check[];
  versions: VersionTable;
  baseline: Samples | null;
  sourceTitle: string;
  /** Whether Python can write a cell that runs the generated WGSL. */
  editable: boolean;
  exportable?: boolean;
  arguments: Argument[];
  globals: Argument[];
  sheets: Sheet[];
  firstSheet: number;
}

export type Pair = [number, number];

/** `codes`, `picture` and `line` are places in the reply's buffers. */
export interface Tiles {
  rows: Pair;
  columns: Pair;
  steps: Pair;
  ticks: [number, string][];
  panels: {
    codes: number;
    picture: number | null;
    line: number | null;
    rings: Pair[];
    labels: string[] | null;
  }[];
}

export interface Line {
  number: number | null;
  origin: string | null;
  tokens: [style: string, text: string][];
  faulty?: boolean;
}

export interface Code {
  lines: Line[];
  text: string;
}

export interface Reading {
  text: string;
  faulty: boolean;
}

export type Request =
  | ThreadsRequest
  | TimingRequest
  | { kind: "tiles"; sheet: number; plane: Plane; rows: Pair; columns: Pair; cells: Pair }
  | { kind: "element"; sheet: number; index: (number | null)[] }
  | { kind: "source" }
  | { kind: "wgslCell" }
  | { kind: "export"; suffix: string }
  | { kind: "listing"; run: number; listing: number };

/** Messages whose effect shows in the traits. */
export type Command =
  | { kind: "presence"; shown: boolean }
  | { kind: "checkRest"; place: number; revision: number }
  | { kind: "stopCheck" }
  | { kind: "withdraw"; offer: string };

/**
 * The answer to a view's offer of its page's GPU, and to each of its replies after that: a request
 * for the executor of that device, or the end, which says whether the device will be used again.
 */
export type Lending =
  { device: string; number: number; request: string } | { request?: never; keep?: boolean };

export interface Results extends ThreadsResults, TimingResults {
  tiles: Tiles;
  element: { index: (number | null)[]; readings: Reading[] };
  source: Code;
  listing: Code;
  wgslCell: { text: string };
  /** The file is the reply's buffer. */
  export: { name: string };
}

export interface Reply<Result> {
  result: Result;
  buffers: DataView[];
}

export interface Content {
  revision: number;
  /** The revision in which the checks last changed. Requests about a trace give this one. */
  traced: number;
  summary: Summary;
  preview: Reply<Tiles> | null;
  /** By a control's run. It is null for the cell's own, and for a kernel that cannot print. */
  printed: string | null;
}

export interface Status {
  running: boolean;
  changes: string;
  error: string;
  released: boolean;
  /** The share of the launch that a long check has covered. */
  progress: number | null;
  /** The place of the check whose rest is being checked. */
  rechecking: number | null;
  /** The ticket of a run that this page's GPU may carry out. */
  late: number | null;
  /** Whether a page is at that run. */
  awaited: boolean;
}

export interface Traits {
  _script: string;
  /** The id of the notebook's cell, for the output of `%%kernel`. */
  cell: string | null;
  /** The ids of the controls' models. */
  inputs: string[];
  content: Content;
  status: Status;
}
