/** The user's code beside what each back end made of it. */
import { useState } from "preact/hooks";

import { useAnswer } from "../connection";
import { Choice, ErrorText, Menu, Note } from "../parts";
import type { Summary } from "../protocol";
import { CodePane, type Linking, type Pointer } from "./code";
import { EditAsWgsl, type Outcome } from "./editing";

const SIDE_BY_SIDE = 680; // pixels that two panes need

export function Source({ summary, width }: { summary: Summary; width: number }) {
  const [hovered, onHover] = useState<Pointer | null>(null);
  const [pinned, onPin] = useState<Pointer | null>(null);
  const linking = { pointer: hovered ?? pinned, pinned, onHover, onPin };
  const [outcome, onOutcome] = useState<Outcome | null>(null);
  const source = useAnswer({ kind: "source" });
  const listed = summary.runs.flatMap((run, place) => (run.listings.length ? [place] : []));
  return (
    <>
      {outcome && (
        <Note tone={outcome.failed ? "bad" : undefined}>
          {outcome.failed ? <ErrorText text={outcome.text} /> : outcome.text}
          {outcome.cell && <pre>{outcome.cell}</pre>}
        </Note>
      )}
      <div class={`kp-panes ${width >= SIDE_BY_SIDE && listed.length ? "kp-beside" : ""}`}>
        <CodePane name="source" label={summary.sourceTitle} answer={source} linking={linking}>
          <b title={summary.sourceTitle}>{summary.sourceTitle}</b>
        </CodePane>
        {listed.length > 0 && (
          <div class="kp-generated">
            {listed.slice(0, 2).map((first) => (
              <Generated key={first} {...{ summary, listed, first, linking, onOutcome }} />
            ))}
          </div>
        )}
      </div>
      {listed.length > 0 && (
        <p class="kp-hint">
          Point at a line to light its counterparts. Click it, or use ↑ and ↓, to keep them lit.
        </p>
      )}
    </>
  );
}

function Generated(props: {
  summary: Summary;
  listed: number[];
  first: number;
  linking: Linking;
  onOutcome: (outcome: Outcome) => void;
}) {
  const { summary, listed, first, linking } = props;
  const [choice, setChoice] = useState({ run: first, listing: 0 });
  // A control may run the kernel again with a result that lacks the chosen listing.
  const valid = summary.runs[choice.run]?.listings[choice.listing] !== undefined;
  const { run, listing } = valid ? choice : { run: first, listing: 0 };
  const answer = useAnswer({ kind: "listing", run, listing });
  const { label = "", listings = [] } = summary.runs[run] ?? {};
  return (
    <CodePane
      name={`${first}:${run}:${listing}`}
      label={`${listings[listing] ?? ""} of ${label}`}
      answer={answer}
      linking={linking}
      actions={
        summary.editable &&
        listings[listing] === "WGSL" && <EditAsWgsl onOutcome={props.onOutcome} />
      }
    >
      {listed.length > 2 ? (
        <Menu
          label="Run"
          options={listed.map((place) => [place, summary.runs[place]?.label ?? ""])}
          chosen={run}
          onChoose={(place) => setChoice({ run: place, listing: 0 })}
        />
      ) : (
        <b title={label}>{label}</b>
      )}
      <Choice
        label={`Listings of ${label}`}
        options={listings}
        chosen={listing}
        onChoose={(place) => setChoice({ run, listing: place })}
      />
    </CodePane>
  );
}
