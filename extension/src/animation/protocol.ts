/** What passes between an animation's views and `playground/ui/views/animation/live.py`. */

export interface Control {
  name: string;
  kind: "checkbox" | "integer" | "float" | "menu";
  /** A slider's stops, or a menu's labels. */
  options: (number | string)[];
}

/** By the control's name. A menu's is the place of its choice. */
export type Settings = Record<string, number | boolean>;

export interface Frame {
  /** Its buffer has palette codes, RGB bytes, or two rows of float32 heights from 0 to 1. */
  kind: "heatmap" | "image" | "line";
  /** The rows and columns of the buffer, which may be a sample of the array. */
  size: [number, number];
  shape: number[];
  limits: [string, string];
  caption: string;
  specials: { label: string; colour: string }[];
}

export interface Progress {
  frame: Frame;
  count: number;
  settings: Settings;
  /** Why Reset is off, if it is. */
  noReset: string;
}

export interface Traits {
  content: {
    name: string;
    controls: Control[];
    hasPointer: boolean;
    /** A PNG in base64. */
    still: string;
    first: Progress;
  };
  status: { ended: boolean };
}

/** "look" only applies the settings, and gets the last frame again. */
export type Action = "step" | "reset" | "look";

/** Shares of the picture's width and height, and whether it is pressed. */
export type Pointer = [number, number, boolean];

/** "step" makes one step, and more every `period` seconds until `span` seconds have passed. */
export type Request =
  | { kind: Action; id: string; settings: Settings; pointer: Pointer; period: number; span: number }
  | { kind: "leave" | "present" };

export interface Reply extends Progress {
  kind: "frame";
  id: string;
  /** Whether it is the last frame of its request. */
  last: boolean;
  error: string;
  printed: string;
}

/** When a view leaves, Python calls the roll, and ends the animation if no other is present. */
export type Message = Reply | { kind: "rollCall" };
