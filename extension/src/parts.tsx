/** Small pieces that several tabs use. */
import type { ComponentChildren } from "preact";

export function Note(props: { tone?: "bad" | "warn"; children: ComponentChildren }) {
  return (
    <div class={`kp-note kp-${props.tone ?? "plain"}`} role={props.tone ? "alert" : "status"}>
      {props.children}
    </div>
  );
}

/** Its sentences wrap. A line of code does not, so that the carets stay under their place. */
export function ErrorText({ text, className }: { text: string; className?: string }) {
  return (
    <pre class={className}>
      {text.split(/(?<=\n)/).map((line) => (
        <span class={/ \| |^\s*\^/.test(line) ? "kp-unwrapped" : undefined}>{line}</span>
      ))}
    </pre>
  );
}

export const WAITING = "Waiting for Python. If it has restarted, run the cell again.";

/** Buttons side by side, of which one is pressed. */
export function Choice(props: {
  label: string;
  options: string[];
  chosen: number;
  onChoose: (place: number) => void;
}) {
  return (
    <span class="kp-group" role="group" aria-label={props.label}>
      {props.options.map((option, place) => (
        <button aria-pressed={place === props.chosen} onClick={() => props.onChoose(place)}>
          {option}
        </button>
      ))}
    </span>
  );
}

export function Menu(props: {
  label: string;
  options: [value: number, text: string][];
  chosen: number;
  onChoose: (value: number) => void;
}) {
  return (
    <select
      aria-label={props.label}
      value={props.chosen}
      onChange={(event) => props.onChoose(Number(event.currentTarget.value))}
    >
      {props.options.map(([value, text]) => (
        <option value={value}>{text}</option>
      ))}
    </select>
  );
}

export function clamp(value: number, low: number, high: number): number {
  return Math.max(low, Math.min(high, value));
}
