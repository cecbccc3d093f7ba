/** The simulator's verdict on each kernel, and what it found. */
import { useContext } from "preact/hooks";

import { Link } from "./connection";
import type { Check, Finding, Status } from "./protocol";
import type { Focus } from "./threads/threads";

const IN_FULL = 2; // findings; the hints of later ones open on request

export function Checks(props: {
  checks: Check[];
  status: Status;
  focus: Focus;
  onFocus: (focus: Focus) => void;
}) {
  const { checks, status, focus, onFocus } = props;
  return checks.map(
    (check, place) =>
      check.listed && (
        <section class="kp-check" aria-label={check.label ? `Check of ${check.label}` : "Check"}>
          <div class="kp-state" role="status">
            <span class={`kp-pill kp-${check.tone}`}>
              <span aria-hidden="true">{check.mark}</span> {check.verdict}
            </span>
            <b>{check.label ? `${check.label} in the simulator` : "simulator"}</b>
            <span class={check.state === "partial" ? "kp-warn" : "kp-faint"}>{check.reason}</span>
            {check.state === "pending" && status.progress !== null && (
              <Progress share={status.progress} />
            )}
            {check.unfinished && !status.released && <Rest place={place} status={status} />}
          </div>
          {check.findings.map((finding, rank) => (
            <Card
              finding={finding}
              chosen={finding === focus.finding}
              open={rank < IN_FULL || finding === focus.finding || status.released}
              onChoose={status.released ? undefined : () => onFocus({ check: place, finding })}
            />
          ))}
          {check.more && <div class="kp-remark">{check.more}</div>}
        </section>
      ),
  );
}

function Progress({ share }: { share: number }) {
  return (
    <span class="kp-progress">
      <progress value={share} aria-label="Share of the launch checked" />
      {Math.floor(100 * share)}%
    </span>
  );
}

/** One button starts and stops the check, so that it keeps the keyboard's focus. */
function Rest({ place, status }: { place: number; status: Status }) {
  const link = useContext(Link);
  if (!link) return null;
  const { connection, revision } = link;
  const underWay = status.rechecking === place;
  return (
    <span class="kp-rest">
      {underWay && <Progress share={status.progress ?? 0} />}
      <button
        disabled={!underWay && (status.running || status.rechecking !== null)}
        onClick={() =>
          connection.tell(underWay ? { kind: "stopCheck" } : { kind: "checkRest", place, revision })
        }
      >
        {underWay ? "Stop" : "Check the rest"}
      </button>
    </span>
  );
}

function Card(props: { finding: Finding; chosen: boolean; open: boolean; onChoose?: () => void }) {
  const { finding, chosen } = props;
  // The button is the keyboard's way in. Selecting text to copy is not a click.
  const onClick = () => {
    if (document.getSelection()?.isCollapsed ?? true) props.onChoose?.();
  };
  return (
    <article class={`kp-finding kp-${finding.tone}`} aria-current={chosen} onClick={onClick}>
      <header>
        <b>
          <span aria-hidden="true">{finding.mark}</span> {finding.severity}: {finding.kind}
        </b>
        <span class="kp-message">{finding.message}</span>
        <span class="kp-faint">{finding.times}</span>
        <button class="kp-push" disabled={!props.onChoose} onClick={props.onChoose}>
          Show in Threads
        </button>
      </header>
      {finding.places.map(({ label, parts: [before, marked, after] }) => (
        <pre>
          <span class="kp-faint">{label} | </span>
          {before}
          <u>{marked}</u>
          {after}
        </pre>
      ))}
      {props.open && <p>{finding.hint}</p>}
    </article>
  );
}
