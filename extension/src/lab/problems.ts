/** An underline's text, and the keys that go from one underline to the next and show it. */
import { StateEffect, StateField, type Text } from "@codemirror/state";
import { EditorView, showTooltip, type Tooltip } from "@codemirror/view";
import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { ICommandPalette } from "@jupyterlab/apputils";
import type { CodeMirrorEditor } from "@jupyterlab/codemirror";
import type { INotebookTracker, Notebook } from "@jupyterlab/notebook";

import type { Underline } from "./messages";
import type { Ledger } from "./ledger";
import { CATEGORY, element } from "./parts";

const TOOLTIP_ROOM = 140; // pixels
const MARKS = { error: "✕", warning: "▲" };
const COMMANDS = [
  { name: "next-problem", label: "Go to Next Problem", keys: "F8", step: 1 },
  { name: "previous-problem", label: "Go to Previous Problem", keys: "Shift F8", step: -1 },
];

export function offset(text: Text, line: number, column: number): number {
  const { from, to } = text.line(Math.min(line, text.lines));
  return Math.min(from + column, to);
}

export function described({ severity, title, message, hint }: Underline): HTMLElement {
  const heading = element("b", "", `${MARKS[severity]} ${severity}: ${title}`);
  return element("div", "kp-problem", heading, `\n${message}\n${hint}`.trimEnd());
}

const explain = StateEffect.define<Tooltip | null>();

/** The tooltip that a key has opened. It goes when the cursor or the focus moves. */
export const explanation = StateField.define<Tooltip | null>({
  create: () => null,
  update(tooltip, { effects, docChanged, startState, newSelection }) {
    for (const effect of effects) if (effect.is(explain)) return effect.value;
    return docChanged || !newSelection.eq(startState.selection) ? null : tooltip;
  },
  provide: (field) => [
    showTooltip.from(field),
    // Not `focusChangeEffect`, which misses a move from one cell to another.
    EditorView.domEventHandlers({
      blur(_, view) {
        if (view.state.field(field))
          queueMicrotask(() => view.dispatch({ effects: explain.of(null) }));
      },
    }),
  ],
});

type Position = [cell: number, line: number, column: number];

function compare(one: Position, other: Position): number {
  return one[0] - other[0] || one[1] - other[1] || one[2] - other[2];
}

async function go(notebook: Notebook, ledger: Ledger, step: number): Promise<void> {
  const stops = notebook.widgets
    .flatMap((cell, index) =>
      ledger.underlines(cell.model).map((underline) => {
        const position: Position = [index, underline.line, underline.start];
        return { cell, underline, position };
      }),
    )
    .sort((one, other) => step * compare(one.position, other.position));
  const cursor = notebook.mode === "edit" ? notebook.activeCell?.editor?.getCursorPosition() : null;
  // Outside the editor, the active cell's own problems come first, whichever the direction.
  const here: Position = cursor
    ? [notebook.activeCellIndex, cursor.line + 1, cursor.column]
    : [notebook.activeCellIndex, -step * Infinity, 0];
  const stop = stops.find(({ position }) => step * compare(position, here) > 0) ?? stops[0];
  if (!stop) return;

  const { cell, underline, position } = stop;
  notebook.activeCellIndex = position[0];
  notebook.deselectAll();
  cell.inputHidden = false;
  if (!cell.inViewport) await notebook.scrollToItem(position[0]);
  await cell.ready;
  notebook.mode = "edit";
  const view = (cell.editor as CodeMirrorEditor).editor;
  const anchor = offset(view.state.doc, underline.line, underline.start);
  const together = stops.filter((other) => compare(other.position, position) === 0);
  const dom = element("div", "", ...together.map((each) => described(each.underline)));
  view.focus();
  view.dispatch({
    selection: { anchor },
    effects: [
      EditorView.scrollIntoView(anchor, { yMargin: TOOLTIP_ROOM }),
      explain.of({ pos: anchor, create: () => ({ dom }) }),
      EditorView.announce.of(`Line ${underline.line}: ${dom.textContent}`),
    ],
  });
}

export function addProblemCommands(
  { commands }: JupyterFrontEnd,
  palette: ICommandPalette | null,
  notebooks: INotebookTracker,
  ledger: Ledger,
): void {
  const current = () => notebooks.currentWidget?.content;
  for (const { name, label, keys, step } of COMMANDS) {
    const command = `kernel-playground:${name}`;
    commands.addCommand(command, {
      label,
      isEnabled: () => !!current()?.widgets.some((cell) => ledger.underlines(cell.model).length),
      execute: async () => {
        const notebook = current();
        if (notebook) await go(notebook, ledger, step);
      },
    });
    commands.addKeyBinding({ command, keys: [keys], selector: ".jp-Notebook" });
    palette?.addItem({ command, category: CATEGORY });
  }
}
