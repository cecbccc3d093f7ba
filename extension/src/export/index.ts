/** An exported page: sliders, a status line and a figure for each output. */
import { Failure } from "../gpu/protocol";
import { draw, finiteRange, GRADIENT, type Values, valuesOf } from "./picture";
import { bytesOf, type Carried, type Exported, type Launch } from "./protocol";
import { Runner } from "./runner";

declare const STYLES: string;

const MOST_LISTED = 16; // elements that are shown as numbers
const exported = JSON.parse(document.getElementById("exported")?.textContent ?? "") as Exported;

function add<Tag extends keyof HTMLElementTagNameMap>(parent: Element, tag: Tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

add(document.head, "style", STYLES);
const form = add(document.body, "fieldset");
const status = add(document.body, "p", "Starting…");
const figures = add(document.body, "main");
const details = add(document.body, "details");
add(details, "summary", "WGSL");
const listing = add(details, "pre");
add(document.body, "footer", "Exported by Kernel Playground. The kernel runs on your own GPU.");
status.role = "status";

const inputs = new Map<string, HTMLInputElement>();
for (const { name, stops, first } of exported.sliders) {
  const label = add(form, "label");
  add(label, "span", name);
  const input = Object.assign(add(label, "input"), { type: "range", max: stops.length - 1 });
  const readout = add(label, "output");
  const follow = () => (input.ariaValueText = readout.value = stops[input.valueAsNumber] ?? "");
  Object.assign(input, { valueAsNumber: first, disabled: stops.length < 2, ariaLabel: name });
  input.addEventListener("input", follow);
  follow();
  inputs.set(name, input);
}

/** The place of these sliders' present stops among all their combinations. */
function combination(names: string[]): number {
  const chosen = names.flatMap((name) => inputs.get(name) ?? []);
  return chosen.reduce((at, input) => at * (Number(input.max) + 1) + input.valueAsNumber, 0);
}

function uniformsFor(launch: Launch): Uint8Array {
  const uniforms = bytesOf(launch.uniforms);
  for (const { offset, size, sliders, values } of launch.tables) {
    const start = size * combination(sliders);
    uniforms.set(bytesOf(values).subarray(start, start + size), offset);
  }
  return uniforms;
}

function brief(value: number | bigint): string {
  const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
  if (isWhole) return String(value);
  return Math.abs(value) < 1e6 ? String(Number(value.toPrecision(6))) : value.toPrecision(6);
}

function figure(array: Carried, values: Values): HTMLElement {
  const made = document.createElement("figure");
  const title = `${array.name} · ${array.type} (${array.shape.join(", ")})`;
  const caption = add(made, "figcaption", title);
  if (values.length <= MOST_LISTED) {
    add(made, "pre", Array.from(values, brief).join("  "));
    return made;
  }
  const canvas = Object.assign(add(made, "canvas"), { role: "img", ariaLabel: title });
  const { kind, fixed } = draw(canvas, array, values);
  canvas.className = kind;
  if (fixed) caption.append(" · its first slice");
  const [low, high] = finiteRange(values);
  const legend = add(made, "div", low > high ? "No value is finite." : brief(low));
  if (low < high) {
    if (kind === "heatmap") add(legend, "i").style.background = GRADIENT;
    legend.append(kind === "heatmap" ? "" : " to ", brief(high));
  }
  return made;
}

function tell(text: string, failed = false): void {
  Object.assign(status, { textContent: text, className: failed ? "failed" : "" });
  if (failed) figures.replaceChildren();
}

const reason = (error: unknown) => (error instanceof Error ? error.message : String(error));

async function run(runner: Runner): Promise<void> {
  const results: Record<string, Values> = {};
  Object.assign(window, { results });
  try {
    const launch = exported.launches[combination(exported.compiled)];
    if (!launch || "error" in launch) throw new Error(launch?.error);
    listing.textContent = exported.shaders[launch.shader] ?? "";
    const outputs = [...(await runner.run(launch, uniformsFor(launch)))];
    figures.replaceChildren(
      ...outputs.map(([array, bytes]) =>
        figure(array, (results[array.name] = valuesOf(array, bytes))),
      ),
    );
    const { name, software } = runner.device.adapter as { name: string; software: boolean };
    tell(`Ran ${launch.text} on ${name || "this GPU"}${software ? ", which is software" : ""}.`);
  } catch (error) {
    const isLost = error instanceof Failure && error.kind === "lost";
    tell(isLost ? "The GPU was reset. Reload the page." : `No result: ${reason(error)}`, true);
  }
}

/** One run at a time, and then one more if a slider has moved meanwhile. */
async function start(): Promise<void> {
  let moves = 0;
  let wake: (() => void) | undefined;
  form.addEventListener("input", () => {
    moves++;
    figures.ariaBusy = "true";
    wake?.();
  });
  const runner = await Runner.open(exported);
  for (;;) {
    const seen = moves;
    await run(runner);
    if (seen !== moves) continue;
    figures.ariaBusy = "false";
    await new Promise<void>((resolve) => (wake = resolve));
  }
}

start().catch((error: unknown) => {
  const isAbsent = error instanceof Failure && error.kind === "absent";
  const advice =
    "This page needs WebGPU, which a current Chrome, Edge, Firefox or Safari may have.";
  tell(`The kernel cannot run: ${reason(error)}. ${isAbsent ? advice : ""}`, true);
  form.disabled = true;
  figures.ariaBusy = "false";
});
