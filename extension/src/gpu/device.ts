/** One WebGPU device, with its objects by number. */
import { type BindingKind, Failure, type Range, type Shader, type Size } from "./protocol";

const FEATURES = ["shader-f16", "subgroups", "timestamp-query"] as const;
const LIMITS = [
  "maxBufferSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupSizeY",
  "maxComputeWorkgroupSizeZ",
  "maxComputeWorkgroupStorageSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
] as const;

interface Pipeline {
  pipeline: GPUComputePipeline;
  layout: GPUBindGroupLayout;
}

export class Device {
  private readonly buffers = new Map<number, GPUBuffer>();
  private readonly pipelines = new Map<number, Pipeline>();
  private readonly groups = new Map<number, GPUBindGroup>();
  private readonly layouts = new Map<string, GPUBindGroupLayout>();
  private encoder: GPUCommandEncoder | undefined;
  private pass: GPUComputePassEncoder | undefined;
  /** To be destroyed once the recorded commands, which may use them, are submitted. */
  private dropped: GPUBuffer[] = [];
  private staging: GPUBuffer | undefined;
  private clock: { queries: GPUQuerySet; ticks: GPUBuffer } | undefined;
  private timing = false;
  private loss: string | undefined;

  /** It is opened with all of its adapter's limits. */
  static async open(): Promise<Device> {
    if (!isSecureContext)
      throw new Failure("absent", "a browser gives WebGPU only to https and localhost pages");
    if (!(navigator as Partial<Navigator>).gpu)
      throw new Failure("absent", "this browser has no WebGPU");
    const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) throw new Failure("absent", "this browser's WebGPU has no adapter here");
    const features = FEATURES.filter((name) => adapter.features.has(name));
    const limits = Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]]));
    const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
    const device = await adapter.requestDevice({
      requiredFeatures: features,
      requiredLimits: limits,
    });
    const { subgroupMinSize: fewest, subgroupMaxSize: most } = adapter.info;
    return new Device(device, {
      name: description || `${vendor} ${architecture}`.trim(),
      software: isFallbackAdapter,
      subgroupSize: (fewest === most && most) || 0,
      features,
      limits,
    });
  }

  private constructor(
    private readonly device: GPUDevice,
    readonly adapter: object,
  ) {
    void device.lost.then(({ message }) => (this.loss = message));
  }

  close(): void {
    this.device.destroy();
  }

  /** WebGPU throws almost nothing: it collects errors in scopes, and a lost device ignores calls. */
  async checked<Result>(work: () => Promise<Result>): Promise<Result> {
    const { device } = this;
    device.pushErrorScope("internal");
    device.pushErrorScope("validation");
    device.pushErrorScope("out-of-memory");
    const [outcome] = await Promise.allSettled([work()]);
    const [full, ...others] = await Promise.all([0, 1, 2].map(() => device.popErrorScope()));
    const thrown: unknown = outcome.status === "rejected" && outcome.reason;
    if (this.loss !== undefined) throw new Failure("lost", this.loss);
    if (full) throw new Failure("memory", full.message);
    if (thrown instanceof Failure && thrown.place) throw thrown;
    for (const error of others) if (error) throw new Failure("refused", error.message);
    if (outcome.status === "rejected") throw thrown;
    return outcome.value;
  }

  createBuffer(id: number, size: number, uniform: boolean): void {
    const { UNIFORM, STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    const usage = (uniform ? UNIFORM : STORAGE | COPY_SRC) | COPY_DST;
    this.buffers.set(id, this.device.createBuffer({ size, usage }));
  }

  async createPipeline(id: number, { text, entryPoint, kinds, constants }: Shader): Promise<void> {
    const { device } = this;
    const module = device.createShaderModule({ code: text });
    const { messages } = await module.getCompilationInfo();
    const error = messages.find(({ type }) => type === "error");
    if (error) {
      const lines = [error.message, ...messages.slice(messages.indexOf(error) + 1).map(noteOn)];
      throw new Failure("refused", lines.join("\n"), [error.lineNum, error.linePos, error.length]);
    }
    if (entryPoint === null) return;
    const layout = this.layout(kinds);
    const pipeline = await device.createComputePipelineAsync({
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module, entryPoint, constants },
    });
    this.pipelines.set(id, { pipeline, layout });
  }

  private layout(kinds: BindingKind[]): GPUBindGroupLayout {
    const entries = kinds.map((type, binding): GPUBindGroupLayoutEntry => {
      const dynamic = { type: "uniform", hasDynamicOffset: true } as const;
      const buffer = type === "dynamic-uniform" ? dynamic : { type };
      return { binding, visibility: GPUShaderStage.COMPUTE, buffer };
    });
    const key = kinds.join();
    const layout = this.layouts.get(key) ?? this.device.createBindGroupLayout({ entries });
    this.layouts.set(key, layout);
    return layout;
  }

  createBindGroup(id: number, pipeline: number, ranges: Range[]): void {
    const entries = ranges.map(([buffer, size], binding) => ({
      binding,
      resource: { buffer: found(this.buffers, buffer), size },
    }));
    const { layout } = found(this.pipelines, pipeline);
    this.groups.set(id, this.device.createBindGroup({ layout, entries }));
  }

  drop(id: number): void {
    const buffer = this.buffers.get(id);
    if (buffer && this.encoder) this.dropped.push(buffer);
    else buffer?.destroy();
    for (const objects of [this.buffers, this.pipelines, this.groups]) objects.delete(id);
  }

  write(buffer: number, offset: number, data: Uint8Array): void {
    this.device.queue.writeBuffer(found(this.buffers, buffer), offset, data as BufferSource);
  }

  dispatch(pipeline: number, group: number, offsets: number[], size: Size): void {
    const pass = (this.pass ??= this.outsideAPass().beginComputePass());
    pass.setPipeline(found(this.pipelines, pipeline).pipeline);
    pass.setBindGroup(0, found(this.groups, group), offsets);
    pass.dispatchWorkgroups(...size);
  }

  private outsideAPass(): GPUCommandEncoder {
    this.pass?.end();
    this.pass = undefined;
    return (this.encoder ??= this.device.createCommandEncoder());
  }

  startClock(): void {
    const usage = GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC;
    this.clock ??= {
      queries: this.device.createQuerySet({ type: "timestamp", count: 2 }),
      ticks: this.device.createBuffer({ size: 16, usage }),
    };
    const indices = { beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 };
    const timestampWrites = { querySet: this.clock.queries, ...indices };
    this.pass = this.outsideAPass().beginComputePass({ timestampWrites });
    this.timing = true;
  }

  submit(): void {
    if (!this.encoder) return;
    const encoder = this.outsideAPass();
    this.encoder = undefined;
    this.device.queue.submit([encoder.finish()]);
    for (const buffer of this.dropped.splice(0)) buffer.destroy();
  }

  /** False if the time ran out. Otherwise the clock's four words if it was started, or none. */
  async wait(seconds: number | null): Promise<false | number[]> {
    const done = this.device.queue.onSubmittedWorkDone().then(() => true);
    const late = (limit: number) => new Promise((resolve) => setTimeout(resolve, limit * 1000));
    if (!(await (seconds === null ? done : Promise.race([done, late(seconds)])))) return false;
    if (!this.timing || !this.clock || this.encoder) return [];
    this.timing = false;
    // Only after the wait: resolved in the submission that takes them, Metal's may be wrong.
    this.outsideAPass().resolveQuerySet(this.clock.queries, 0, 2, this.clock.ticks, 0);
    return [...new Uint32Array((await this.copyBack([[this.clock.ticks, 16, 0]])).buffer)];
  }

  /** The ranges, one after another. */
  read(ranges: Range[]): Promise<Uint8Array> {
    return this.copyBack(
      ranges.map(([id, size, start = 0]) => [found(this.buffers, id), size, start]),
    );
  }

  private async copyBack(copies: [GPUBuffer, number, number][]): Promise<Uint8Array> {
    const total = copies.reduce((sum, [, size]) => sum + size, 0);
    // It is put back only after a success, since one that could not be made stays invalid.
    let staging = this.staging;
    this.staging = undefined;
    if (!staging || staging.size < total) {
      staging?.destroy();
      const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
      staging = this.device.createBuffer({ size: 2 ** Math.ceil(Math.log2(total)), usage });
    }
    let offset = 0;
    for (const [buffer, size, start] of copies) {
      this.outsideAPass().copyBufferToBuffer(buffer, start, staging, offset, size);
      offset += size;
    }
    this.submit();
    await staging.mapAsync(GPUMapMode.READ, 0, total).catch((error: unknown) => {
      throw new Failure("lost", String(error)); // unless an error scope says otherwise
    });
    const bytes = new Uint8Array(staging.getMappedRange(0, total).slice(0));
    staging.unmap();
    this.staging = staging;
    return bytes;
  }
}

function noteOn({ lineNum, message }: GPUCompilationMessage): string {
  return lineNum ? `Line ${lineNum}: ${message}` : message;
}

function found<Thing>(objects: Map<number, Thing>, id: number): Thing {
  const object = objects.get(id);
  if (!object) throw new Failure("refused", `there is no object ${id}`);
  return object;
}
