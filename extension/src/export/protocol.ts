/** What playground/tools/export/page.py puts in an exported page. Bytes are in base64. */

export interface Carried {
  name: string;
  /** As the IR names it, such as "f32". */
  type: string;
  shape: number[];
  bytes: number;
  /** Gzipped. What it leaves out is zeros. */
  data: string;
  written: boolean;
}

export interface Slider {
  name: string;
  stops: string[];
  first: number;
}

/** One uniform's value for each combination of these sliders' stops, in row-major order. */
export interface Table {
  offset: number;
  size: number;
  sliders: string[];
  values: string;
}

export interface Launch {
  text: string;
  shader: number;
  arrays: [name: string, written: boolean][];
  uniforms: string;
  tables: Table[];
  blocks: number;
  firstSlice: number;
  /** The threads of a block, if a driver might silently skip one so large. */
  largeBlock: number;
  /** For each site. It is null if the shader binds no fault record. */
  faults: [message: string, rank: number][] | null;
}

export interface Exported {
  arrays: Carried[];
  sliders: Slider[];
  /** There is a launch for each combination of these sliders' stops, in row-major order. */
  compiled: string[];
  launches: (Launch | { error: string })[];
  shaders: string[];
  faultBytes: number;
}

export function bytesOf(base64: string): Uint8Array<ArrayBuffer> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}
