/** The verdicts, and the tabs beneath them. */
import type { TargetedKeyboardEvent } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";

import { type Connection, Link } from "./connection";
import { Checks } from "./findings";
import { useDark, useWidth } from "./host";
import { Launch } from "./launch";
import { Note } from "./parts";
import type { Content, Status } from "./protocol";
import { Results } from "./results/results";
import { Source } from "./source/source";
import { type Focus, Threads } from "./threads/threads";
import { Timing } from "./timing/timing";
import { Verdicts } from "./verdicts";

const PADDING = 28; // of a tab's panel, left and right together

export interface Memory {
  tab?: string;
}

export function App(props: {
  connection: Connection;
  content: Content;
  status: Status;
  memory: Memory;
}) {
  const { connection, content, status, memory } = props;
  const { summary, revision } = content;
  const dark = useDark();
  const body = useRef<HTMLDivElement>(null);
  const width = useWidth(body) - PADDING;
  const link = useMemo(() => ({ connection, revision }), [revision]);
  const id = useMemo(() => `kp-${Math.random().toString(36).slice(2)}`, []);
  const { checks } = summary;
  const [last, setFocus] = useState<Focus>({ check: 0, finding: null });
  // A control's run has findings of its own.
  const stands = !last.finding || checks[last.check]?.findings.includes(last.finding);
  const focus = useMemo(() => (stands ? last : { ...last, finding: null }), [last, stands]);
  const tabs = {
    Results: () => <Results content={content} width={width} dark={dark} frozen={status.released} />,
    Source: () => <Source summary={summary} width={width} />,
    Threads: () => <Threads {...{ checks, revision, focus }} onFocus={setFocus} />,
    Timing: () => <Timing summary={summary} width={width} status={status} />,
    Launch: () => <Launch summary={summary} />,
  };
  // `pg.check` makes no runs, so it has only its trace to show.
  const names = (Object.keys(tabs) as (keyof typeof tabs)[]).filter((name) =>
    name === "Threads" ? checks.length : summary.runs.length,
  );
  const [active, show] = useState<keyof typeof tabs>(
    names.find((name) => name === memory.tab) ??
      (summary.sheets.length ? "Results" : summary.runs.length ? "Source" : "Threads"),
  );
  const setActive = (name: keyof typeof tabs) => show((memory.tab = name));
  // A tab asks Python for nothing until it is opened, and keeps its state afterwards.
  const opened = useRef(new Set<string>()).current.add(active);

  const onKeyDown = (event: TargetedKeyboardEvent<HTMLElement>) => {
    const at = names.indexOf(active);
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    const place = (next + names.length) % names.length;
    setActive(names[place] ?? active);
    (event.currentTarget.children[place] as HTMLElement).focus();
  };

  // The last two classes stop MathJax from typesetting a user's dollar signs.
  const classes = `kp ${dark ? "kp-dark" : ""} tex2jax_ignore mathjax_ignore`;
  return (
    <Link.Provider value={link}>
      <div class={`kp-head ${classes}`}>
        <Verdicts summary={summary} status={status}>
          <Checks
            {...{ checks, focus, status }}
            onFocus={(chosen) => {
              setFocus(chosen);
              setActive("Threads");
            }}
          />
        </Verdicts>
      </div>
      <div class={`kp-body ${classes}`} ref={body} aria-busy={status.running}>
        {status.error && (
          <Note tone="bad">
            <pre>{status.error}</pre>
            These values did not run. The results shown are from the last run that did.
          </Note>
        )}
        {content.printed !== null && <Printed text={content.printed} changes={status.changes} />}
        {status.released && (
          <Note>
            This output gave up its arrays to save memory. Run the cell again to explore it.
          </Note>
        )}
        <div class="kp-tabs" role="tablist" aria-label="Views" onKeyDown={onKeyDown}>
          {names.map((name) => (
            <button
              role="tab"
              id={`${id}-${name}-tab`}
              aria-controls={`${id}-${name}`}
              aria-selected={name === active}
              tabIndex={name === active ? 0 : -1}
              onClick={() => setActive(name)}
            >
              {name}
            </button>
          ))}
        </div>
        {names.map((name) => (
          <div
            class="kp-tab"
            role="tabpanel"
            id={`${id}-${name}`}
            aria-labelledby={`${id}-${name}-tab`}
            hidden={name !== active}
          >
            {opened.has(name) && width > 0 && tabs[name]()}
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
