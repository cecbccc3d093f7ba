/** The underlines that still hold. They belong to cells' models, since editors come and go. */
import type { ICellModel, ICodeCellModel } from "@jupyterlab/cells";
import type { INotebookModel } from "@jupyterlab/notebook";
import { Signal } from "@lumino/signaling";

import type { LabMessage, Underline } from "./messages";

/** A run of `origin` found fault with `target`, which is usually the same cell. */
interface Entry {
  origin: ICodeCellModel;
  target: ICellModel;
  underlines: Underline[];
}

export class Ledger {
  /** Gives the cell whose underlines have changed. */
  readonly changed = new Signal<this, ICellModel>(this);
  private readonly entries = new Set<Entry>();

  underlines(cell: unknown): Underline[] {
    const all = [...this.entries].flatMap((entry) =>
      entry.target === cell ? entry.underlines : [],
    );
    const key = ({ line, start, end, title }: Underline) => [line, start, end, title].join();
    return [...new Map(all.map((each) => [key(each), each])).values()];
  }

  take(notebook: INotebookModel, labMessage: LabMessage): void {
    const find = (id: string) => [...notebook.cells].find((cell) => cell.id === id);
    const origin = find(labMessage.origin);
    if (origin?.type !== "code") return;
    for (const entry of this.entries) {
      if (entry.origin === origin || entry.target === origin) this.drop(entry);
    }
    for (const { id, text, underlines } of labMessage.cells) {
      const target = find(id);
      // It may have been edited while it ran, or since.
      if (target?.sharedModel.getSource() !== text) continue;
      this.add({ origin: origin as ICodeCellModel, target, underlines }, text);
    }
  }

  /** Any edit drops a cell's underlines: a barrier on a new line can mend a race on two others. */
  private add(entry: Entry, text: string): void {
    const { origin, target } = entry;
    const drop = () => this.drop(entry);
    const edited = () => {
      if (target.sharedModel.getSource() !== text) drop();
    };
    const cleared = () => {
      if (!origin.outputs.length) drop();
    };
    target.sharedModel.changed.connect(edited, entry);
    origin.outputs.changed.connect(cleared, entry);
    for (const cell of [origin, target]) cell.sharedModel.disposed.connect(drop, entry);
    this.entries.add(entry);
    this.changed.emit(target);
  }

  private drop(entry: Entry): void {
    Signal.clearData(entry);
    this.entries.delete(entry);
    this.changed.emit(entry.target);
  }
}
