/** The cell's time beside those of its earlier versions. */
import { Fragment } from "preact";
import { useState } from "preact/hooks";

import { useAnswer } from "../connection";
import { Note, WAITING } from "../parts";
import type { Status } from "../protocol";
import type { VersionRun, VersionTable } from "./protocol";

const TONES: Record<string, string> = { "+": "kp-good", "-": "kp-bad" };

export function Versions({ table, status }: { table: VersionTable; status: Status }) {
  const [open, setOpen] = useState<number | null>(null);
  const { backends, rows } = table;
  if (!rows.length) return null;
  return (
    <section class="kp-section" aria-label="Versions">
      <h4>Versions</h4>
      {rows.length === 1 ? (
        <p class="kp-faint">Edit the cell and run it again to see what that does to its time.</p>
      ) : (
        <div class="kp-scroll">
          <table class="kp-table kp-versions">
            <thead>
              <tr>
                <th>Version</th>
                {backends.map((backend) => (
                  <th>{backend}</th>
                ))}
                <th>What changed</th>
              </tr>
            </thead>
            <tbody>
              {rows.map(({ number, edit, changes, cells }, place) => (
                <Fragment key={number}>
                  <tr>
                    <th scope="row">
                      v{number} {place === 0 && <span class="kp-faint">this run</span>}
                    </th>
                    {cells.map((run, at) => (
                      <td data-label={backends[at]}>
                        {run ? <Time run={run} /> : <span class="kp-faint">not run</span>}
                      </td>
                    ))}
                    <td>
                      {edit && status.released && edit}
                      {edit && !status.released && (
                        <button
                          aria-expanded={open === number}
                          aria-label={`${edit} changed in version ${number}`}
                          onClick={() => setOpen(open === number ? null : number)}
                        >
                          {open === number ? "▾" : "▸"} {edit}
                        </button>
                      )}{" "}
                      <span class="kp-faint">{changes}</span>
                    </td>
                  </tr>
                  {open === number && !status.released && (
                    <tr class="kp-detail">
                      <td colSpan={backends.length + 2}>
                        <Diff version={number} />
                      </td>
                    </tr>
                  )}
                </Fragment>
              ))}
            </tbody>
          </table>
          <p class="kp-hint">
            Each time is compared with the last version that was not wrong. A change is clear if it
            is larger than the spread of the timed runs.
            {status.changes && " These are the cell's own runs, without the controls' changes."}
          </p>
        </div>
      )}
    </section>
  );
}

function Time({ run }: { run: VersionRun }) {
  const tone = run.effectTone === "plain" ? "faint" : run.effectTone;
  return (
    <>
      <span class={`kp-verdict kp-${run.tone}`}>
        <span aria-hidden="true">{run.mark}</span> {run.verdict}
      </span>{" "}
      <span class="kp-time">{run.time}</span>{" "}
      <span class={`kp-effect kp-${tone}`}>{run.effect}</span>
    </>
  );
}

function Diff({ version }: { version: number }) {
  const { reply, waiting, error } = useAnswer({ kind: "diff", version });
  if (error) return <Note tone="bad">{error}</Note>;
  if (!reply) return waiting ? <Note>{WAITING}</Note> : null;
  const { lines, more } = reply.result;
  return (
    <pre class="kp-diff" tabIndex={0} role="region" aria-label={`Changes in version ${version}`}>
      {lines.map((line) => (
        <div class={TONES[line.charAt(0)] ?? "kp-faint"}>{line}</div>
      ))}
      {more > 0 && <div class="kp-faint">and {more} more</div>}
    </pre>
  );
}
