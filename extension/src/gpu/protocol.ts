/** What `devices/wgsl/browser_driver.py` sends and gets back. Objects go by numbers that it gives. */
/// <reference types="@webgpu/types" />

export type BindingKind = GPUBufferBindingType | "dynamic-uniform";

export interface Shader {
  text: string;
  /** Without one, the text is only validated. */
  entryPoint: string | null;
  kinds: BindingKind[];
  constants: Record<string, number>;
}

/** The first `size` bytes of a buffer, or those from `start` on. */
export type Range = [buffer: number, size: number, start?: number];

export type Size = [x: number, y: number, z: number];

export type Command =
  | [name: "open"]
  | [name: "buffer", id: number, size: number, uniform: boolean]
  | [name: "pipeline", id: number, shader: Shader]
  | [name: "group", id: number, pipeline: number, ranges: Range[]]
  | [name: "drop", id: number]
  // Each takes the next of the request's buffers.
  | [name: "write", buffer: number, offset: number]
  | [name: "dispatch", pipeline: number, group: number, offsets: number[], size: Size]
  | [name: "clock"]
  | [name: "submit"]
  | [name: "wait", seconds: number | null]
  | [name: "read", ranges: Range[]];

export interface Problem {
  kind: "absent" | "lost" | "memory" | "refused";
  message: string;
  /** The place of a shader's error: its line and column from 1, and its length, in UTF-16 units. */
  place?: [number, number, number];
}

export interface Reply {
  /** That of the last command. */
  result?: unknown;
  problem?: Problem;
  /** Spent on the request. */
  seconds: number;
}

export class Failure extends Error {
  constructor(
    readonly kind: Problem["kind"],
    message: string,
    readonly place?: Problem["place"],
  ) {
    super(message);
  }
}
