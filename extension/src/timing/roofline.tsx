/** Each run under its device's roof, with what that says in words. */
import { useState } from "preact/hooks";

import { useAnswer } from "../connection";
import { Note, WAITING } from "../parts";
import { PAGE, type Summary } from "../protocol";
import { Plot, sharedAxes } from "./plot";
import type { Chart, Placed } from "./protocol";

const [NARROWEST, WIDEST, GAP] = [340, 560, 24];

/** Python measures a roof only after a press, since that takes seconds and much memory. */
export function useRoofline(summary: Summary, frozen: boolean) {
  const [presses, setPresses] = useState(0);
  const checking =
    summary.awaited.length > 0 || summary.checks.some((check) => check.state === "pending");
  const wanted = !frozen && !checking && summary.runs.some((run) => run.roofed);
  const answer = useAnswer(
    wanted ? { kind: "roofline", measure: presses > 0, occasion: String(presses) } : null,
  );
  const busy = wanted && !answer.current;
  return {
    // An earlier reply may be that of other values of the controls.
    charts: answer.current ? (answer.reply?.result.charts ?? null) : null,
    checking,
    measuring: busy && presses > 0,
    waiting: answer.waiting,
    error: answer.error,
    measure: () => setPresses(presses + 1),
  };
}

interface Props {
  summary: Summary;
  width: number;
  frozen: boolean;
  state: ReturnType<typeof useRoofline>;
}

export function Roofline(props: Props) {
  const { summary, width, state } = props;
  const unroofed = summary.runs.filter((run) => run.timing && !run.roofed).map((run) => run.label);
  const left = unroofed.filter((label) => label !== PAGE);
  return (
    <section class="kp-section" aria-label="Roofline">
      <h4>Roofline</h4>
      <div aria-live="polite">
        {state.charts ? (
          <>
            <p class="kp-faint">
              The line is the fastest that a device can go: memory sets the slope, and arithmetic
              the flat part. The dot is this kernel.
            </p>
            <Charts charts={state.charts} width={width} />
          </>
        ) : (
          summary.runs.some((run) => run.roofed) && <Offer {...props} />
        )}
      </div>
      {left.length > 0 && (
        <p class="kp-faint">
          No roofline for {left.join(", ")}: it needs the time of one kernel on a device, which the
          simulator, a function and an empty launch do not give.
        </p>
      )}
      {unroofed.includes(PAGE) && (
        <p class="kp-faint">
          No roofline for {PAGE}: measuring one would send this page hundreds of megabytes.
        </p>
      )}
      {state.charts && <Method />}
    </section>
  );
}

function Offer({ frozen, state }: Props) {
  if (frozen) return <p class="kp-faint">Run the cell again to see its roofline.</p>;
  if (state.checking) return <p class="kp-faint">The roofline waits for the cell to end.</p>;
  return (
    <>
      {state.error && <Note tone="bad">The roofline could not be measured: {state.error}</Note>}
      <div class="kp-toolbar">
        <button aria-disabled={state.measuring} onClick={() => state.measuring || state.measure()}>
          Measure the roofline
        </button>
        <span class="kp-faint">
          {state.measuring
            ? `Measuring… ${state.waiting ? WAITING : ""}`
            : "Is it memory or arithmetic that limits this kernel? Measuring a device takes a few seconds, once."}
        </span>
      </div>
    </>
  );
}

function Charts({ charts, width }: { charts: Chart[]; width: number }) {
  const beside = width >= charts.length * (NARROWEST + GAP) ? charts.length : 1;
  const each = Math.min(WIDEST, Math.floor((width - GAP * (beside - 1)) / beside));
  const axes = sharedAxes(charts);
  return (
    <div class="kp-charts" style={{ columnGap: `${GAP}px` }}>
      {charts.map((chart) => (
        <div
          class="kp-chart"
          role="group"
          aria-label={`Roofline of ${chart.backend}`}
          style={{ width: `${each}px` }}
          tabIndex={0}
        >
          <div>
            <b>{chart.backend}</b>
            {chart.software && " (software adapter)"}
          </div>
          <div class="kp-faint">{chart.text}</div>
          {chart.roof && <Plot {...{ chart, axes }} roof={chart.roof} width={each} />}
          {chart.runs.map((run, place) => (
            <Explanation run={run} number={place + 1} />
          ))}
        </div>
      ))}
    </div>
  );
}

function Explanation({ run, number }: { run: Placed; number: number }) {
  const [place, ...reasons] = run.sentences;
  return (
    <>
      <p>
        {run.label && `${number}. ${run.label}: `}
        {run.wrong && <span class="kp-bad">✕ {run.wrong} </span>}
        <b>{run.heading}.</b> {place}
      </p>
      <ul>
        {run.point && <li>{run.point.text}.</li>}
        {reasons.map((reason) => (
          <li>{reason}</li>
        ))}
      </ul>
    </>
  );
}

function Method() {
  return (
    <details class="kp-method">
      <summary>What is counted</summary>
      <ul>
        <li>
          <b>The roof</b> is the best that two kernels reached here: a copy of arrays too large for
          most caches, and a loop of float32 fma. Other programs lower it. Arrays that fit in a
          cache can beat the slope.
        </li>
        <li>
          <b>Operations</b> are those on floats in the code as written, and fma is two. A division
          or an exp is one, though it costs several. Integer arithmetic, comparisons, min, max, abs
          and casts are not counted.
        </li>
        <li>
          <b>● With a perfect cache,</b> each array moves once if it is read and once if it is
          written, or less if the threads ask for less. The share of the roof is taken there.
        </li>
        <li>
          <b>○ With no cache,</b> every read and write of a global array counts, as in the table. A
          real device has caches, so this ring may lie above the roof. It is drawn where the two
          differ.
        </li>
      </ul>
    </details>
  );
}
