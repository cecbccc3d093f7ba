/** The launch's boards and the arrays' boards, with what is marked on each. */
import { useState } from "preact/hooks";

import { Board, type Look, type Mark } from "./board";
import { blockOf, coordinates, elementName, isChecked, product, threadName } from "./layout";
import { ACTIVITIES, type DrawnArray, type Marked, type Outline, type Step } from "./protocol";

const UNCHECKED = { state: "unchecked", words: "not checked" };
const WORDS = {
  absent: "not launched",
  returned: "returned",
  masked: "masked",
  partly: "masked for a part",
  active: "active",
};

/** `place` gives a member's cell, or null if it has none here. */
function marksOf(groups: Marked[], place = (member: number): number | null => member) {
  const marks = new Map<number, Mark>();
  for (const { mode, members } of groups) {
    const mark = mode === "atomic" ? "both" : mode;
    for (const cell of members.map(place)) {
      if (cell !== null) marks.set(cell, (marks.get(cell) ?? mark) === mark ? mark : "both");
    }
  }
  return marks;
}

export function LaunchBoards(props: {
  outline: Outline;
  thread: number;
  flagged: number[];
  /** Who touched the chosen element. */
  touchers: Marked[];
  subject: string | undefined;
  step: Step | null;
  onChoose: (thread: number) => void;
}) {
  const { outline, thread, flagged, touchers, subject, step, onChoose } = props;
  const size = product(outline.block);
  const block = blockOf(outline, thread);
  const look = (number: number): Look => {
    const own = blockOf(outline, number);
    const activity = step?.block === own && ACTIVITIES[Number(step.activity[number % size])];
    if (activity) return { state: activity, words: WORDS[activity] };
    return isChecked(outline, own) ? {} : UNCHECKED;
  };
  if (outline.over) {
    return (
      <Board
        title="Threads"
        detail={
          step ? `stepping a run of up to ${size}` : `one for each of (${outline.over.join(", ")})`
        }
        shape={outline.over}
        name={(number) => `thread ${threadName(outline, number)}`}
        marks={marksOf(touchers)}
        chosen={thread}
        {...{ look, flagged, subject, onChoose }}
      />
    );
  }
  const within = (number: number) => (blockOf(outline, number) === block ? number % size : null);
  const extent = (shape: number[]) => shape.toReversed().join(" × ");
  return (
    <>
      <Board
        title="Blocks"
        detail={extent(outline.grid)}
        shape={outline.grid}
        reversed
        name={(number) => `block ${coordinates(number, outline.grid)}`}
        look={(number) => (isChecked(outline, number) ? {} : UNCHECKED)}
        marks={marksOf(touchers, (number) => blockOf(outline, number))}
        subject={subject}
        chosen={block}
        flagged={flagged.map((number) => blockOf(outline, number))}
        onChoose={(number) => onChoose(number * size + (thread % size))}
      />
      <Board
        title="Threads"
        detail={`${extent(outline.block)} in block ${coordinates(block, outline.grid)}`}
        shape={outline.block}
        reversed
        name={(number) => `thread ${coordinates(number, outline.block)}`}
        look={(number) => look(block * size + number)}
        marks={marksOf(touchers, within)}
        subject={subject}
        chosen={thread % size}
        flagged={flagged.flatMap((number) => within(number) ?? [])}
        onChoose={(number) => onChoose(block * size + number)}
      />
    </>
  );
}

export function ArrayBoard(props: {
  array: DrawnArray;
  groups: Marked[];
  /** Of a shared array, while stepping. */
  values: (string | null)[] | undefined;
  chosen: number | null;
  flagged: number[];
  onChoose: (offset: number) => void;
}) {
  const { array, groups, values, chosen, flagged, onChoose } = props;
  const [numbers, setNumbers] = useState(array.shape.length < 2 || product(array.shape) <= 400);
  const look = (offset: number): Look => {
    const value = values?.[offset];
    if (value === null) return { state: "unwritten", words: "not written yet", text: "–" };
    if (value === undefined) return values ? { words: "value not sent", text: "…" } : {};
    return { words: value, text: brief(value) };
  };
  const space = array.shared ? "shared" : "global";
  return (
    <Board
      title={array.title}
      detail={`${space} ${array.dtype} (${array.shape.join(", ")})`}
      shape={array.shape}
      roomy={values && numbers}
      name={(offset) => elementName(array, offset)}
      marks={marksOf(groups)}
      {...{ look, chosen, flagged, onChoose }}
    >
      {values && (
        <label>
          <input type="checkbox" checked={numbers} onChange={() => setNumbers(!numbers)} /> values
        </label>
      )}
      {groups.some((group) => group.cut) && <span class="kp-warn"> Not all are marked.</span>}
    </Board>
  );
}

/** In about five characters. The readout has it exactly. */
function brief(text: string): string {
  const value = Number(text);
  if (!Number.isFinite(value)) return text;
  const forms = [value, ...[3, 2, 1].map((figures) => Number(value.toPrecision(figures)))];
  const plain = forms.map(String).find((form) => form.length <= 5);
  return plain ?? value.toExponential(0).replace("+", "");
}

export function Legend({ stepping, partial }: { stepping: boolean; partial: boolean }) {
  const key = (words: string, attributes: object) => (
    <span>
      <i {...attributes} /> {words}
    </span>
  );
  return (
    <div class="kp-key">
      {key("read", { "data-mark": "read" })}
      {key("written", { "data-mark": "write" })}
      {key("both, or atomic", { "data-mark": "both" })}
      {key("chosen", { "data-chosen": true })}
      {key("in the finding", { "data-flagged": true })}
      {stepping &&
        (["active", "partly", "masked", "returned"] as const).map((state) =>
          key(WORDS[state], { "data-state": state }),
        )}
      {stepping && key("not written yet", { "data-state": "unwritten" })}
      {partial && key(UNCHECKED.words, { "data-state": UNCHECKED.state })}
    </div>
  );
}
