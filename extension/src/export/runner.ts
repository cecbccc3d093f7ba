/** Runs an exported launch. Each run starts from the arrays that the page carries. */
import { Device } from "../gpu/device";
import type { BindingKind, Range } from "../gpu/protocol";
import { bytesOf, type Carried, type Exported, type Launch } from "./protocol";

// The numbers of buffers. Those of the arrays follow.
const [UNIFORMS, FAULT, FIRST_ARRAY] = [0, 1, 2];
const MOST_UNIFORM_BYTES = 65536;
const MOST_BLOCKS = 65535; // on one axis of a dispatch
const QUICK = 50; // milliseconds; a slice that takes less is followed by a larger one
const PROBE = -1; // the number of the empty launch that shows whether large blocks run

const padded = (size: number) => Math.max(16, Math.ceil(size / 16) * 16);

async function unpacked({ data, bytes }: Carried): Promise<Uint8Array> {
  const stream = new Blob([bytesOf(data)]).stream().pipeThrough(new DecompressionStream("gzip"));
  const whole = new Uint8Array(padded(bytes));
  whole.set(new Uint8Array(await new Response(stream).arrayBuffer()));
  return whole;
}

export class Runner {
  private readonly pipelines = new Set<number>();

  static async open(exported: Exported): Promise<Runner> {
    const device = await Device.open();
    const starts = await Promise.all(exported.arrays.map(unpacked));
    await device.checked(() => {
      device.createBuffer(UNIFORMS, MOST_UNIFORM_BYTES, true);
      device.createBuffer(FAULT, exported.faultBytes, false);
      starts.forEach((start, place) => {
        device.createBuffer(FIRST_ARRAY + place, start.length, false);
        device.write(FIRST_ARRAY + place, 0, start);
      });
      return Promise.resolve();
    });
    return new Runner(exported, device, starts);
  }

  private constructor(
    private readonly exported: Exported,
    readonly device: Device,
    private readonly starts: Uint8Array[],
  ) {}

  /** The bytes of each written array. It throws the launch's fault. */
  run(launch: Launch, uniforms: Uint8Array): Promise<Map<Carried, Uint8Array>> {
    const { device, exported } = this;
    return device.checked(async () => {
      await this.bind(launch, uniforms.length);
      const outputs = exported.arrays.filter((array) => array.written);
      for (const array of outputs) device.write(this.range(array)[0], 0, this.start(array));
      device.write(FAULT, 0, new Uint8Array(exported.faultBytes));
      if (launch.largeBlock && (await this.slice(launch, uniforms, 0, 0, PROBE))[2] !== PROBE)
        throw new Error(`this GPU does not run blocks of ${launch.largeBlock} threads`);
      // A system resets a GPU that one dispatch keeps busy for seconds.
      for (let first = 0, size = launch.firstSlice; first < launch.blocks;) {
        const [end, began] = [Math.min(launch.blocks, first + size), performance.now()];
        const [raised, site = 0, , , , , ...index] = await this.slice(launch, uniforms, first, end);
        if (raised) {
          const [message, rank] = launch.faults?.[site - 1] ?? ["the kernel faulted", 0];
          throw new Error(rank ? `${message}. It is ${index.slice(0, rank).join(", ")}` : message);
        }
        if (performance.now() - began < QUICK) size *= 4;
        first = end;
      }
      const results = new Map<Carried, Uint8Array>();
      for (const array of outputs) results.set(array, await device.read([this.range(array)]));
      return results;
    });
  }

  private start(array: Carried): Uint8Array {
    return this.starts[this.exported.arrays.indexOf(array)] ?? new Uint8Array();
  }

  private range(array: Carried): Range {
    return [FIRST_ARRAY + this.exported.arrays.indexOf(array), padded(array.bytes)];
  }

  /** A shader's pipeline and its bind group both go by the shader's number. */
  private async bind({ shader, arrays, faults }: Launch, uniformBytes: number): Promise<void> {
    const { device, exported } = this;
    const kinds: BindingKind[] = ["uniform"];
    const ranges: Range[] = [[UNIFORMS, padded(uniformBytes)]];
    for (const [name, written] of arrays) {
      kinds.push(written ? "storage" : "read-only-storage");
      ranges.push(...exported.arrays.filter((a) => a.name === name).map((a) => this.range(a)));
    }
    if (faults) {
      kinds.push("storage");
      ranges.push([FAULT, exported.faultBytes]);
    }
    if (!this.pipelines.has(shader)) {
      const text = exported.shaders[shader] ?? "";
      await device.createPipeline(shader, { text, entryPoint: "main", kinds, constants: {} });
      this.pipelines.add(shader);
    }
    device.createBindGroup(shader, shader, ranges);
  }

  /** Runs these blocks, and gives the words of the fault record. */
  private async slice(
    launch: Launch,
    uniforms: Uint8Array,
    first: number,
    end: number,
    number = 0,
  ) {
    const { device } = this;
    const rows = Math.ceil((end - first || 1) / MOST_BLOCKS);
    new Int32Array(uniforms.buffer, 0, 3).set([first, end, number]);
    device.write(UNIFORMS, 0, uniforms);
    device.dispatch(
      launch.shader,
      launch.shader,
      [],
      [Math.ceil((end - first || 1) / rows), rows, 1],
    );
    return new Int32Array((await device.read([[FAULT, this.exported.faultBytes]])).buffer);
  }
}
