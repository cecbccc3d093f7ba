/** Kernel time against the reference, then the costs around it. */
import { useState } from "preact/hooks";

import { Choice } from "../parts";
import type { Samples, Status, Summary, Timing as RunTiming } from "../protocol";
import type { Chart } from "./protocol";
import { Roofline, useRoofline } from "./roofline";
import { Versions } from "./versions";

type Timed = RunTiming & { label: string };

export function Timing(props: { summary: Summary; width: number; status: Status }) {
  const { summary, width, status } = props;
  const frozen = status.released;
  const roofline = useRoofline(summary, frozen);
  const [transfers, setTransfers] = useState(false);
  const runs = summary.runs.flatMap(({ label, timing }) => (timing ? [{ ...timing, label }] : []));
  if (!runs.length) return <p class="kp-faint">No run finished, so nothing was timed.</p>;
  const { baseline } = summary;
  const around = (run: Timed) => (transfers ? run.upload.seconds + run.download.seconds : 0);
  const longest = Math.max(baseline?.high ?? 0, ...runs.map((r) => r.kernel.high + around(r)));
  const share = (seconds: number) => `${(100 * seconds) / (longest || 1)}%`;

  const bar = (samples: Samples, kind: string, before = 0, after = 0) => (
    <div class="kp-track" aria-hidden="true">
      {before > 0 && <span class="kp-transfer" style={{ width: share(before) }} />}
      <span class={kind} style={{ width: share(samples.median) }} />
      {after > 0 && <span class="kp-transfer" style={{ width: share(after) }} />}
      {!transfers && samples.high > samples.low && (
        <i style={{ left: share(samples.low), width: share(samples.high - samples.low) }} />
      )}
    </div>
  );

  return (
    <>
      <div class="kp-toolbar">
        <Choice
          label="What to count"
          options={["Kernel alone", "With transfers"]}
          chosen={Number(transfers)}
          onChoose={(place) => setTransfers(place === 1)}
        />
        <span class="kp-faint">
          {transfers
            ? "Upload (striped), kernel (solid), download (striped). Shorter is faster."
            : "Median after warm-up; the whisker spans the middle half of the runs. Shorter is faster."}
        </span>
      </div>
      <div class="kp-bars">
        {runs.map((run) => (
          <>
            <b>{run.label}</b>
            {transfers
              ? bar(run.kernel, "kp-kernel", run.upload.seconds, run.download.seconds)
              : bar(run.kernel, "kp-kernel")}
            <span class="kp-number">{transfers ? run.total : run.kernel.text}</span>
            <span class="kp-faint">{!transfers && run.speedup}</span>
          </>
        ))}
        {baseline && (
          <>
            <b>reference</b>
            {bar(baseline, "kp-baseline")}
            <span class="kp-number">{baseline.text}</span>
            <span class="kp-faint">baseline{baseline.count === 1 && ", timed once"}</span>
          </>
        )}
      </div>
      {runs.some((run) => run.prints) && (
        <p class="kp-faint">
          {runs.every((run) => run.prints)
            ? "These times include printing."
            : `The times of ${runs.flatMap((run) => (run.prints ? [run.label] : [])).join(", ")} include printing.`}{" "}
          Remove the prints to time the work alone.
        </p>
      )}
      {runs.some((run) => run.software) && (
        <p class="kp-faint">
          A software adapter is the CPU imitating a GPU. Its times say nothing about a real one.
        </p>
      )}
      <Versions table={summary.versions} status={status} />
      <section class="kp-section" aria-label="Details">
        <h4>Details</h4>
        <Costs runs={runs} baseline={baseline} />
        <Arithmetic summary={summary} charts={roofline.charts} />
      </section>
      <Roofline {...{ summary, width, frozen }} state={roofline} />
    </>
  );
}

function Arithmetic({ summary, charts }: { summary: Summary; charts: Chart[] | null }) {
  // The roofline's counts come from all over the launch, so they replace the check's.
  const placed = charts?.flatMap((chart) => chart.runs) ?? [];
  const timed = summary.runs
    .map((run, at) => ({ ...run, rates: placed.find((p) => p.run === at)?.rates ?? run.rates }))
    .filter((run) => run.timing);
  const runs = timed.flatMap(({ label, rates }) => (rates ? [{ ...rates, label }] : []));
  const uncounted = timed.flatMap(({ label, rates }) => (rates ? [] : [label]));
  return (
    <>
      {runs.length > 0 && (
        <div class="kp-scroll">
          <table class="kp-table kp-arithmetic" aria-label="Arithmetic">
            <thead>
              <tr>
                <td />
                <th class="kp-number">Rate</th>
                <th class="kp-number">Arithmetic intensity, no cache</th>
                <th class="kp-number">Floating-point operations</th>
                <th class="kp-number">Global bytes</th>
                <th class="kp-wide">Counted in</th>
              </tr>
            </thead>
            <tbody>
              {runs.map((run) => (
                <tr>
                  <th scope="row">{run.label}</th>
                  <td class="kp-number" data-label="Rate">
                    {run.rate}
                  </td>
                  <td class="kp-number" data-label="Intensity, no cache">
                    {run.intensity}
                  </td>
                  <td class="kp-number" data-label="Operations">
                    {run.operations}
                  </td>
                  <td class="kp-number" data-label="Global bytes">
                    {run.bytes}
                  </td>
                  <td class={run.estimated ? "kp-warn" : "kp-faint"} data-label="Counted in">
                    {run.counted}
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
          <p class="kp-hint">
            The simulator counts one operation for each arithmetic op or maths function on floats,
            and two for fma. Bytes are all that threads read and write in global arrays, as if there
            were no cache.
          </p>
        </div>
      )}
      {uncounted.length > 0 && summary.checks.length > 0 && (
        <p class="kp-hint">
          No GFLOP/s for {uncounted.join(", ")}: that needs the counts of a check that has finished.
        </p>
      )}
    </>
  );
}

function Costs({ runs, baseline }: { runs: Timed[]; baseline: Samples | null }) {
  return (
    <div class="kp-scroll">
      <table class="kp-table kp-costs">
        <thead>
          <tr>
            <td />
            <th class="kp-number">Compile</th>
            <th class="kp-number">Upload</th>
            <th class="kp-number">Kernel</th>
            <th class="kp-number">Download</th>
            <th class="kp-number">Bandwidth</th>
            <th>Kernel's spread</th>
            <th class="kp-wide">Measured by</th>
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <tr>
              <th scope="row">{run.label}</th>
              <td class="kp-number" data-label="Compile">
                {run.compile}
              </td>
              <td class="kp-number" data-label="Upload">
                {run.upload.text}
              </td>
              <td class="kp-number" data-label="Kernel">
                {run.kernel.text}
              </td>
              <td class="kp-number" data-label="Download">
                {run.download.text}
              </td>
              <td class="kp-number" data-label="Bandwidth">
                {run.bandwidth}
              </td>
              <td class="kp-faint" data-label="Spread">
                {run.kernel.spread}
              </td>
              <td class="kp-faint" data-label="Measured by">
                {run.clock}
              </td>
            </tr>
          ))}
          {baseline && (
            <tr>
              <th scope="row">reference</th>
              <td colSpan={2} />
              <td class="kp-number" data-label="Kernel">
                {baseline.text}
              </td>
              <td colSpan={2} />
              <td class="kp-faint" data-label="Spread">
                {baseline.spread}
              </td>
              <td class="kp-faint" data-label="Measured by">
                host clock
              </td>
            </tr>
          )}
        </tbody>
      </table>
      <p class="kp-hint">
        Bandwidth counts each array once if it is read, and once more if it is written.
      </p>
    </div>
  );
}
