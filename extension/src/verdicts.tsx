/** One row for each run, with whatever explains it. */
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";

import { ErrorText } from "./parts";
import { PAGE, type Run, type Status, type Summary } from "./protocol";

/** The children stand between the runs and the notes. */
export function Verdicts(props: { summary: Summary; status: Status; children: ComponentChildren }) {
  const { summary, status } = props;
  const compared = summary.runs.some((run) => run.largest_error || run.tolerance);
  // After a control's run the page's row keeps its room, or the controls beneath it would jump.
  const pageDevice = useRef("");
  const lent = summary.runs.find((run) => run.label === PAGE);
  pageDevice.current = lent?.device ?? pageDevice.current;
  const expected = !lent && (status.awaited || (status.late && pageDevice.current));
  const awaited = expected ? [...summary.awaited, PAGE] : summary.awaited;
  return (
    <>
      <div class="kp-title">
        <b>{summary.name}</b>
        <span class="kp-against" title={summary.against}>
          {summary.against}
        </span>
        <span class="kp-changes" role="status">
          {status.running ? "Running…" : valuesShown(summary, status)}
        </span>
      </div>
      <div class="kp-scroll" hidden={!summary.runs.length}>
        <table class="kp-table kp-verdicts">
          <thead>
            <tr>
              <th>Verdict</th>
              <th>Back end</th>
              <th class="kp-wide">Device</th>
              <th class="kp-number">Kernel time</th>
              {compared && <th class="kp-number">Largest error</th>}
              {compared && <th>Tolerance</th>}
            </tr>
          </thead>
          {summary.runs.map((run, place) => (
            <Verdict run={run} compared={compared} earlier={summary.runs.slice(0, place)} />
          ))}
          {awaited.map((label, place) => (
            <tbody>
              <tr>
                <td>
                  <span class="kp-badge kp-faint">
                    <span aria-hidden="true">…</span> {place ? "waiting" : "running"}
                  </span>
                </td>
                <th scope="row">{label}</th>
                {label === PAGE && <td class="kp-wide kp-faint">{pageDevice.current}</td>}
              </tr>
            </tbody>
          ))}
        </table>
      </div>
      {props.children}
      {summary.notes.map((note) => (
        <div class="kp-remark">
          <b>Note</b> {note}
        </div>
      ))}
    </>
  );
}

/** Live controls say the values themselves. Disabled ones may hold values that never ran. */
function valuesShown({ values }: Summary, { changes, released }: Status): string {
  const named = released ? values : changes;
  return named && `with ${named}${changes && "; the notebook's arrays are unchanged"}`;
}

function Verdict({ run, compared, earlier }: { run: Run; compared: boolean; earlier: Run[] }) {
  const reason = run.tone === "bad" || run.tone === "warn" ? run.reason : "";
  const twin = run.error ? earlier.find((other) => other.error === run.error) : undefined;
  return (
    <tbody>
      <tr>
        <td>
          <span class={`kp-badge kp-${run.tone}`} title={run.reason}>
            <span aria-hidden="true">{run.mark}</span> {run.verdict}
          </span>
        </td>
        <th scope="row">{run.label}</th>
        <td class="kp-wide kp-faint">{run.device}</td>
        <td class="kp-number" data-label="Kernel time">
          {run.time}
        </td>
        {compared && (
          <td class="kp-number" data-label="Largest error">
            {run.largest_error}
          </td>
        )}
        {compared && (
          <td class="kp-faint" data-label="Tolerance">
            {run.tolerance}
          </td>
        )}
      </tr>
      {(reason || run.error || run.warnings.length > 0) && (
        <tr class="kp-detail">
          <td />
          <td colSpan={compared ? 5 : 3}>
            {reason && !twin && <div class={`kp-${run.tone}`}>{reason}</div>}
            {twin && <div class="kp-bad">The same error as on {twin.label}.</div>}
            {run.error && !twin && <ErrorText text={run.error} className="kp-error" />}
            {run.warnings.map((warning) => (
              <div class="kp-warn">Warning: {warning}</div>
            ))}
          </td>
        </tr>
      )}
    </tbody>
  );
}
