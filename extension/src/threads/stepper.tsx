/** The slider that moves through one block's run. */
import { clamp } from "../parts";
import { counted } from "./details";
import { ACTIVITIES, type Step } from "./protocol";

export function Stepper(props: {
  step: Step;
  /** The step that is wanted, which the answer may not have caught up with. */
  wanted: number;
  current: boolean;
  barriers: boolean;
  onStep: (step: number) => void;
}) {
  const { step, wanted, barriers } = props;
  const count = barriers ? step.stops.length : step.count;
  const at = Math.min(wanted, step.count - 1);
  const place = barriers ? step.stops.findIndex((stop) => stop >= at) : at;
  const go = (to: number) => {
    const inside = clamp(to, 0, count - 1);
    props.onStep(barriers ? (step.stops[inside] ?? 0) : inside);
  };
  const tally = (activity: (typeof ACTIVITIES)[number], words: string = activity) => {
    const found = step.activity.split(String(ACTIVITIES.indexOf(activity))).length - 1;
    return found ? [`${found} ${words}`] : [];
  };
  const threads = [
    ...tally("active"),
    ...tally("partly", "masked for a part"),
    ...tally("masked"),
    ...tally("returned"),
  ];
  const reach = step.barrier ? `up to the barrier on ${step.label}` : `up to ${step.label}`;
  const told = `${barriers ? reach : step.label}: ${threads.join(", ")}`;
  return (
    <>
      <div class="kp-toolbar kp-stepper">
        <span class="kp-group">
          <button aria-label="Step back" aria-disabled={place === 0} onClick={() => go(place - 1)}>
            ←
          </button>
          <button
            aria-label="Step forward"
            aria-disabled={place === count - 1}
            onClick={() => go(place + 1)}
          >
            →
          </button>
        </span>
        <input
          type="range"
          aria-label="Step"
          aria-valuetext={`${place + 1} of ${count}`}
          max={count - 1}
          value={place}
          onInput={(event) => go(event.currentTarget.valueAsNumber)}
        />
        <span role="status">
          <b>
            {place + 1} of {count}
          </b>{" "}
          <span class={props.current ? "" : "kp-stale"}>{told}</span>
        </span>
      </div>
      {step.cut && (
        <p class="kp-warn">
          Only the block's first {counted(step.count, "step")} by line were recorded, and it does
          not end there. Use smaller arrays to see it to its end.
        </p>
      )}
    </>
  );
}
