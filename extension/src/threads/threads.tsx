/** The Threads tab: who touched what in the simulator, over the whole run or step by step. */
import { useEffect, useState } from "preact/hooks";

import { type Answer, useAnswer } from "../connection";
import { Choice, Menu } from "../parts";
import type { Check, Finding } from "../protocol";
import { ArrayBoard, LaunchBoards, Legend } from "./boards";
import { Costs } from "./costs";
import { ElementTouches, Missing, NOT_CHECKED, ThreadState, ThreadTouches } from "./details";
import { blockOf, elementName, isChecked, isPartial, product, threadName } from "./layout";
import type { Outline, Touches } from "./protocol";
import { Stepper } from "./stepper";

/** The kernel in view, and the finding that was last clicked. Each click makes a new one. */
export interface Focus {
  check: number;
  finding: Finding | null;
}

const PACES = ["Whole run", "By line", "By barrier"];

export function Threads(props: {
  checks: Check[];
  revision: number;
  focus: Focus;
  onFocus: (focus: Focus) => void;
}) {
  const { checks, focus, onFocus } = props;
  const [pace, setPace] = useState(0);
  const check = checks[focus.check];
  const answer = useAnswer(check?.traced ? { kind: "outline", check: focus.check } : null);
  const outline = answer.current ? answer.reply?.result : undefined;
  useEffect(() => {
    if (focus.finding) setPace(0);
  }, [focus]);
  return (
    <>
      <div class="kp-toolbar">
        {checks.length > 1 && (
          <Menu
            label="Kernel"
            options={checks.map(({ label }, place) => [place, label])}
            chosen={focus.check}
            onChoose={(place) => onFocus({ check: place, finding: null })}
          />
        )}
        {check?.traced && <Choice label="Show" options={PACES} chosen={pace} onChoose={setPace} />}
        {check?.traced && (
          <span class="kp-faint">
            {pace
              ? "One block in lockstep, which is only one of the orders that a GPU may take."
              : "Pick a thread to see what it touched, or an element to see who touched it."}
          </span>
        )}
        {focus.finding && (
          <button class="kp-push" onClick={() => onFocus({ ...focus, finding: null })}>
            Clear finding
          </button>
        )}
      </div>
      {!check?.traced ? (
        <p class="kp-faint">There is no trace to show: {check?.reason}.</p>
      ) : outline ? (
        <Explorer key={`${props.revision}:${focus.check}`} {...{ outline, focus, pace }} />
      ) : (
        <Missing answer={answer} />
      )}
    </>
  );
}

const groupsOf = (answer: Answer<Touches>) => (answer.current && answer.reply?.result.groups) || [];

function Explorer({ outline, focus, pace }: { outline: Outline; focus: Focus; pace: number }) {
  const { check, finding } = focus;
  const [thread, setThread] = useState(finding?.threads[0] ?? 0);
  const [element, setElement] = useState(finding?.element ?? null);
  const [wanted, setWanted] = useState(0);
  useEffect(() => {
    if (!finding) return;
    setThread(finding.threads[0] ?? 0);
    setElement(finding.element);
  }, [focus]);

  const block = blockOf(outline, thread);
  const blocks = product(outline.grid);
  const array = element && outline.arrays[element[0]];
  const barriers = pace === 2;
  const touched = useAnswer(pace || !blocks ? null : { kind: "thread", check, thread });
  const touchers = useAnswer(
    element && {
      kind: "touchers",
      check,
      array: element[0],
      offset: element[1],
      block: array?.shared ? block : 0,
    },
  );
  const stepped = useAnswer(pace ? { kind: "step", check, thread, step: wanted, barriers } : null);
  // The last step stays while the next is on its way, so that the slider can be dragged.
  const step = (pace && stepped.reply?.result.step) || null;
  if (!blocks) return <p class="kp-faint">This launch has no threads.</p>;

  const marked = pace ? (step?.moves ?? []) : groupsOf(touched);
  const chosenLines = (finding?.places ?? groupsOf(touchers)).map(({ origin }) => origin);
  const onElement = (place: number, offset: number) => setElement([place, offset]);
  // Each block has its own shared arrays, and a finding is about one block's.
  const inFinding = (place: number) =>
    finding?.element?.[0] === place &&
    (!outline.arrays[place]?.shared || blockOf(outline, finding.threads[0] ?? 0) === block);
  const partial = isPartial(outline);
  return (
    <>
      <Costs outline={outline} lit={step?.origins ?? chosenLines} current={step?.origin} />
      {step && (
        <Stepper {...{ step, wanted, barriers }} current={stepped.current} onStep={setWanted} />
      )}
      <Legend stepping={pace > 0} partial={partial} />
      <div class={`kp-explorer ${pace && !stepped.current ? "kp-stale" : ""}`}>
        <div class="kp-boards">
          <LaunchBoards
            {...{ outline, thread, step }}
            flagged={finding?.threads ?? []}
            touchers={pace ? [] : groupsOf(touchers)}
            subject={element && array ? elementName(array, element[1]) : undefined}
            onChoose={setThread}
          />
          {outline.arrays.map((each, place) => (
            <ArrayBoard
              array={each}
              groups={marked.filter((group) => group.array === place)}
              values={step?.values[place]}
              chosen={element?.[0] === place ? element[1] : null}
              flagged={finding?.element && inFinding(place) ? [finding.element[1]] : []}
              onChoose={(offset) => onElement(place, offset)}
            />
          ))}
        </div>
        <div class="kp-details">
          {finding && (
            <section aria-label="Chosen finding">
              <h4 class={`kp-${finding.tone}`}>
                {finding.mark} {finding.message}
              </h4>
              <div class="kp-members">
                {finding.threads.map((each) => (
                  <button aria-pressed={each === thread} onClick={() => setThread(each)}>
                    thread {threadName(outline, each)}
                  </button>
                ))}
              </div>
            </section>
          )}
          <section aria-label="Chosen thread">
            <h4>Thread {threadName(outline, thread)}</h4>
            {!pace ? (
              <ThreadTouches {...{ outline, onElement }} answer={touched} />
            ) : step?.thread === thread ? (
              <ThreadState {...{ outline, step, onElement }} />
            ) : !stepped.current || !stepped.reply ? (
              <Missing answer={stepped} />
            ) : (
              <p class="kp-warn">
                {isChecked(outline, block) ? "This block runs no line." : NOT_CHECKED}
              </p>
            )}
            {!pace && !isChecked(outline, block) && groupsOf(touched).length > 0 && (
              <p class="kp-warn">The check stopped inside this block, so there may be more.</p>
            )}
          </section>
          {element && array && (
            <section aria-label="Chosen element">
              <h4>
                {elementName(array, element[1])}{" "}
                <span class="kp-faint">over the whole run{array.shared && " of this block"}</span>
              </h4>
              <ElementTouches outline={outline} answer={touchers} onThread={setThread} />
              {partial && !array.shared && (
                <p class="kp-warn">Threads that were not checked may touch it too.</p>
              )}
            </section>
          )}
        </div>
      </div>
    </>
  );
}
