/** The source, with what each line would cost beside it. */
import { useEffect, useRef, useState } from "preact/hooks";

import { isPartial } from "./layout";
import type { Outline } from "./protocol";

const HEADINGS = ["Accesses", "Sectors per\u00a0request", "Bank conflicts", "Divergence"];

export function Costs(props: { outline: Outline; lit: string[]; current: string | undefined }) {
  const { outline, lit, current } = props;
  const box = useRef<HTMLDivElement>(null);
  const [asked, setAsked] = useState<{ origin: string; column: number } | null>(null);
  const explained = asked && outline.costs[asked.origin]?.[asked.column];

  // By hand, since `scrollIntoView` would move the notebook too.
  useEffect(() => {
    const view = box.current;
    const row = view?.querySelector<HTMLElement>(current ? "[aria-current=step]" : ".kp-lit");
    if (!view || !row) return;
    const top = row.offsetTop - view.scrollTop;
    if (top < 2 * row.offsetHeight || top > view.clientHeight - row.offsetHeight)
      view.scrollTop = row.offsetTop - view.clientHeight / 2;
  }, [current, lit[0]]);

  return (
    <section aria-label="Source and costs">
      <div class="kp-costed" ref={box} role="group" aria-label="Lines" tabIndex={0}>
        <table>
          <thead>
            <tr>
              <th class="kp-number">Line</th>
              <td />
              {HEADINGS.map((heading) => (
                <th class="kp-number">{heading}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {outline.lines.map(({ number, origin, tokens }) => (
              <tr
                class={origin && lit.includes(origin) ? "kp-lit" : ""}
                aria-current={origin === current ? "step" : undefined}
              >
                <th scope="row">{number ?? "⋯"}</th>
                <td
                  class="kp-text"
                  colSpan={origin && outline.costs[origin] ? 1 : 1 + HEADINGS.length}
                >
                  {tokens.map(([style, text]) =>
                    style ? <span class={`kp-token-${style}`}>{text}</span> : text,
                  )}
                </td>
                {origin &&
                  outline.costs[origin]?.map((figure, column) => {
                    if (!figure) return <td />;
                    const open = figure === explained;
                    return (
                      <td class="kp-number" data-label={HEADINGS[column]}>
                        <button
                          class={figure.bad ? "kp-costly" : ""}
                          title={`${HEADINGS[column] ?? ""}: click for what it means`}
                          aria-expanded={open}
                          onClick={() => setAsked(open ? null : { origin, column })}
                        >
                          {figure.bad && "▲ "}
                          {figure.text}
                        </button>
                      </td>
                    );
                  })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <p class="kp-hint">
        The figures are a model of NVIDIA hardware, not a measurement
        {isPartial(outline) && ", and cover only the threads that were checked"}. Press one for what
        it means; ▲ marks the costly.
      </p>
      {asked && explained && (
        <div class={`kp-note ${explained.bad ? "kp-costly" : ""}`} role="status">
          <b>
            {HEADINGS[asked.column]} on line {asked.origin.split(":")[1]}.
          </b>{" "}
          {explained.explanation}
        </div>
      )}
    </section>
  );
}
