/** The Timing tab's messages. views/widget/roofline.py and versions.py are the other side. */
import type { Rates, Tone } from "../protocol";

/** In GB/s and GFLOP/s. */
export interface Roof {
  bandwidth: number;
  arithmetic: number;
}

export interface Point {
  rate: number;
  /** Operations for each compulsory byte, and for each requested one if those are many more. */
  intensity: number;
  requested: number | null;
  text: string;
}

export interface Placed {
  run: number;
  /** Of the kernel, when several are compared. */
  label: string;
  /** Why its speed does not count, if it does not. */
  wrong: string;
  heading: string;
  /** Where it lies, then why. */
  sentences: string[];
  point: Point | null;
  rates: Rates | null;
}

export interface Chart {
  backend: string;
  software: boolean;
  roof: Roof | null;
  text: string;
  runs: Placed[];
}

export interface VersionRun {
  time: string;
  verdict: string;
  mark: string;
  tone: Tone;
  effect: string;
  effectTone: Tone;
}

export interface VersionTable {
  backends: string[];
  /** The newest first. `edit` is empty if the text did not change. */
  rows: { number: number; edit: string; changes: string; cells: (VersionRun | null)[] }[];
}

/** A new `occasion` makes the page ask again. */
export type TimingRequest =
  { kind: "roofline"; measure: boolean; occasion: string } | { kind: "diff"; version: number };

export interface TimingResults {
  /** There are no charts until the roofs have been measured. */
  roofline: { charts: Chart[] | null };
  diff: { version: number; lines: string[]; more: number };
}
