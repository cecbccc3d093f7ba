/** In words: what the chosen thread did, and who touched the chosen element. */
import type { ComponentChildren } from "preact";

import type { Answer } from "../connection";
import { Note, WAITING } from "../parts";
import { elementName, threadName } from "./layout";
import type { Group, Outline, Step, Touches } from "./protocol";

const LISTED = 3;
const VERBS = { read: "read", write: "wrote", atomic: "atomically updated" };

export const NOT_CHECKED = "The check did not reach this block. Check the rest to cover them all.";

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** What to show in place of an answer that is not here. */
export function Missing({ answer }: { answer: Answer<unknown> }) {
  if (answer.error) return <Note tone="bad">{answer.error}</Note>;
  const slow = `${WAITING} An answer can take as long as the check did.`;
  return (
    <p class="kp-faint">
      {answer.current ? "No longer in memory." : answer.waiting ? slow : "Loading…"}
    </p>
  );
}

function Members(props: {
  members: number[];
  cut: boolean;
  name: (member: number) => string;
  onChoose: (member: number) => void;
}) {
  const rest = Math.max(0, props.members.length - LISTED);
  return (
    <div class="kp-members">
      {props.members.slice(0, LISTED).map((member) => (
        <button onClick={() => props.onChoose(member)}>{props.name(member)}</button>
      ))}
      {(rest > 0 || props.cut) && (
        <span class="kp-faint">
          and {props.cut && "over "}
          {rest.toLocaleString("en")} more{props.cut && "; the list is cut"}
        </span>
      )}
    </div>
  );
}

function Groups(props: {
  answer: Answer<Touches>;
  none: string;
  children: (group: Group) => ComponentChildren;
}) {
  const touches = props.answer.current ? props.answer.reply?.result : undefined;
  if (!touches) return <Missing answer={props.answer} />;
  if (!touches.groups) return <p class="kp-warn">{NOT_CHECKED}</p>;
  return (
    <ul>
      {touches.groups.map((group) => (
        <li>
          <span class="kp-faint">{group.label}</span> {props.children(group)}
        </li>
      ))}
      {touches.more > 0 && <li class="kp-warn">and {touches.more} more, not listed or marked</li>}
      {!touches.groups.length && <li class="kp-faint">{props.none}</li>}
    </ul>
  );
}

type OnElement = (array: number, offset: number) => void;

function Elements(props: {
  outline: Outline;
  place: number | null;
  members: number[];
  cut: boolean;
  onElement: OnElement;
}) {
  const { place, members, cut } = props;
  const array = place === null ? undefined : props.outline.arrays[place];
  if (place === null || !array) return null;
  return (
    <Members
      {...{ members, cut }}
      name={(offset) => elementName(array, offset)}
      onChoose={(offset) => props.onElement(place, offset)}
    />
  );
}

export function ThreadTouches(props: {
  outline: Outline;
  answer: Answer<Touches>;
  onElement: OnElement;
}) {
  return (
    <Groups answer={props.answer} none="It touched no global or shared array.">
      {(group) => (
        <>
          {VERBS[group.mode]} <b>{group.name}</b>
          {group.outside && <b class="kp-bad"> out of bounds</b>}
          {group.count > 1 && `, ${counted(group.count, "time")}`}
          <Elements {...props} place={group.array} members={group.members} cut={group.cut} />
        </>
      )}
    </Groups>
  );
}

export function ElementTouches(props: {
  outline: Outline;
  answer: Answer<Touches>;
  onThread: (thread: number) => void;
}) {
  const verbs = { read: "read", write: "written", atomic: "atomically updated" };
  return (
    <Groups answer={props.answer} none="No checked thread touched it.">
      {({ mode, count, members, cut }) => (
        <>
          {verbs[mode]} by {cut && "over "}
          {counted(members.length, "thread")}
          {count > members.length && `, ${counted(count, "time")} in all`}
          <Members
            {...{ members, cut }}
            name={(thread) => `thread ${threadName(props.outline, thread)}`}
            onChoose={props.onThread}
          />
        </>
      )}
    </Groups>
  );
}

export function ThreadState(props: { outline: Outline; step: Step; onElement: OnElement }) {
  const { variables, moreVariables, moves } = props.step;
  return (
    <>
      <table class="kp-variables" aria-label="Variables">
        <tbody>
          {variables.map(({ name, value, label, fresh }) => (
            <tr class={fresh ? "kp-fresh" : ""}>
              <th scope="row">{name}</th>
              <td>{value}</td>
              <td class="kp-faint">{fresh ? "just set" : label}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {moreVariables > 0 && <p class="kp-warn">and {counted(moreVariables, "more variable")}</p>}
      <ul>
        {moves
          .filter((move) => move.own.length)
          .map((move) => (
            <li>
              {VERBS[move.mode]}
              <Elements {...props} place={move.array} members={move.own} cut={move.ownCut} />
            </li>
          ))}
      </ul>
      <p class="kp-hint">
        Values after this step. An assignment of a constant may be compiled away, and is then not
        shown.
      </p>
    </>
  );
}
