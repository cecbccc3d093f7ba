/** The verdicts, and the tabs beneath them. */
import type { TargetedKeyboardEvent } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";

import { type Connection, Link } from "./connection";
import { Export } from "./exporting";
import { Checks } from "./findings";
import { useDark, useWidth } from "./host";
import { Launch } from "./launch";
import { lend } from "./lending";
import { ErrorText, Note } from "./parts";
import type { Content, Status } from "./protocol";
import { Results } from "./results/results";
import { Source } from "./source/source";
import { withNothingPending } from "./stopped";
import { type Focus, Threads } from "./threads/threads";
import { Timing } from "./timing/timing";
import { Verdicts } from "./verdicts";

const PADDING = 28; // of a tab's panel, left and right together
const SETTLING = 400; // milliseconds that a control rests before the page's GPU runs its values
const IDLE = { running: false, progress: null, rechecking: null, late: null, awaited: false };
const FROM_PYTHON = ["Source", "Threads"]; // the tabs whose whole contents are asked for

export interface Memory {
  tab?: string;
}

export function App(props: {
  connection: Connection;
  content: Content;
  status: Status;
  /** Whether Python has, which takes the arrays with it. */
  stopped: boolean;
  memory: Memory;
}) {
  const { connection, stopped, memory } = props;
  const frozen = stopped || props.status.released;
  const content = frozen ? withNothingPending(props.content, props.status) : props.content;
  const status = frozen ? { ...props.status, ...IDLE, released: true } : props.status;
  const { summary, revision, traced } = content;
  const dark = useDark();
  const body = useRef<HTMLDivElement>(null);
  const width = useWidth(body) - PADDING;
  const link = useMemo(() => ({ connection, revision }), [revision]);
  // A late run leaves the trace as it is, and with it the user's place in the Threads tab.
  const traceLink = useMemo(() => ({ connection, revision: traced }), [traced]);
  useEffect(
    () => (status.late ? lend(connection, status.late, status.changes ? SETTLING : 0) : undefined),
    [status.late],
  );
  const id = useMemo(() => `kp-${Math.random().toString(36).slice(2)}`, []);
  const [exportError, setExportError] = useState("");
  useEffect(() => setExportError(""), [revision]);
  const { checks } = summary;
  const [last, setFocus] = useState<Focus>({ check: 0, finding: null });
  // A control's run has findings of its own.
  const stands = !last.finding || checks[last.check]?.findings.includes(last.finding);
  const focus = useMemo(() => (stands ? last : { ...last, finding: null }), [last, stands]);
  const tabs = {
    Results: () => <Results content={content} width={width} dark={dark} frozen={frozen} />,
    Source: () => <Source summary={summary} width={width} />,
    Threads: () => (
      <Link.Provider value={traceLink}>
        <Threads {...{ checks, focus }} revision={traced} onFocus={setFocus} />
      </Link.Provider>
    ),
    Timing: () => <Timing summary={summary} width={width} status={status} />,
    Launch: () => <Launch summary={summary} />,
  };
  // `pg.check` makes no runs, so it has only its trace to show.
  const names = (Object.keys(tabs) as (keyof typeof tabs)[]).filter((name) =>
    name === "Threads" ? checks.length : summary.runs.length,
  );
  const usable = names.filter((name) => !frozen || !FROM_PYTHON.includes(name));
  const [chosen, show] = useState<keyof typeof tabs>(
    names.find((name) => name === memory.tab) ??
      (summary.sheets.length ? "Results" : summary.runs.length ? "Source" : "Threads"),
  );
  const active = usable.includes(chosen) ? chosen : usable[0];
  const setActive = (name: keyof typeof tabs) => show((memory.tab = name));
  // A tab asks Python for nothing until it is opened, and keeps its state afterwards.
  const opened = useRef(new Set<typeof active>()).current.add(active);

  const onKeyDown = (event: TargetedKeyboardEvent<HTMLElement>) => {
    const at = usable.indexOf(active ?? chosen);
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    const name = usable[(next + usable.length) % usable.length] ?? chosen;
    setActive(name);
    (event.currentTarget.children[names.indexOf(name)] as HTMLElement).focus();
  };

  // The last two classes stop MathJax from typesetting a user's dollar signs.
  const classes = `kp ${dark ? "kp-dark" : ""} tex2jax_ignore mathjax_ignore`;
  return (
    <Link.Provider value={link}>
      <div class={`kp-head ${classes}`}>
        <Verdicts summary={summary} status={status}>
          <Checks
            {...{ checks, focus, status }}
            onFocus={(next) => {
              setFocus(next);
              setActive("Threads");
            }}
          />
        </Verdicts>
      </div>
      <div class={`kp-body ${classes}`} ref={body} aria-busy={status.running}>
        {status.error && (
          <Note tone="bad">
            <ErrorText text={status.error} />
            These values did not run. The results shown are from the last run that did.
          </Note>
        )}
        {content.printed !== null && <Printed text={content.printed} changes={status.changes} />}
        {frozen && (
          <Note>
            {stopped
              ? "The Python that made this output has stopped."
              : "This output gave up its arrays to save memory."}{" "}
            Run the cell again to explore it.
          </Note>
        )}
        <div class="kp-tab-row">
          <div class="kp-tabs" role="tablist" aria-label="Views" onKeyDown={onKeyDown}>
            {names.map((name) => (
              <button
                role="tab"
                id={`${id}-${name}-tab`}
                aria-controls={`${id}-${name}`}
                aria-selected={name === active}
                disabled={!usable.includes(name)}
                tabIndex={name === active ? 0 : -1}
                onClick={() => setActive(name)}
              >
                {name}
              </button>
            ))}
          </div>
          {summary.exportable && !frozen && <Export onError={setExportError} />}
        </div>
        {exportError && (
          <Note tone="bad">
            <ErrorText text={exportError} />
          </Note>
        )}
        {names.map((name) => (
          <div
            class="kp-tab"
            role="tabpanel"
            id={`${id}-${name}`}
            aria-labelledby={`${id}-${name}-tab`}
            hidden={name !== active}
          >
            {opened.has(name) && usable.includes(name) && width > 0 && tabs[name]()}
          </div>
        ))}
      </div>
    </Link.Provider>
  );
}

function Printed({ text, changes }: { text: string; changes: string }) {
  return (
    <section class="kp-printed" aria-label="Printed">
      <div class="kp-faint">
        {text ? "Printed" : "Nothing was printed"} with {changes}
      </div>
      {text && <pre tabIndex={0}>{text}</pre>}
    </section>
  );
}
