/** Changes an open notebook in place. A reload would turn the next keys into shortcuts. */
import type { NotebookModel } from "@jupyterlab/notebook";

type Saved = ReturnType<NotebookModel["toJSON"]>["cells"][number];
type Open = NotebookModel["sharedModel"]["cells"][number];

const sourceOf = ({ source }: Saved) => [source].flat().join("");

const isAlike = (open: Open | undefined, saved: Saved | undefined) =>
  !!saved && open?.cell_type === saved.cell_type && open.source === sourceOf(saved);

function overwrite(open: Open, saved: Saved): void {
  open.source = sourceOf(saved);
  open.setMetadata(saved.metadata);
  if ("outputs" in open) {
    open.setOutputs(saved.outputs as typeof open.outputs);
    open.execution_count = saved.execution_count as number | null;
  } else if ("attachments" in open) {
    open.attachments = saved.attachments as typeof open.attachments;
  }
}

/** Gives it the cells of `text`. Those that are typed alike keep their cursor and outputs. */
export function updateCells({ sharedModel: notebook }: NotebookModel, text: string): void {
  const { cells } = JSON.parse(text) as { cells: Saved[] };
  const insert = (at: number, added: Saved[]) =>
    notebook.insertCells(
      at,
      added.map((cell) => ({ ...cell, id: undefined })), // a cell that moved may still have its id
    );
  // Cells are added or removed just above the longest ending that both have.
  let [openEnd, savedEnd] = [notebook.cells.length, cells.length];
  while (isAlike(notebook.cells[openEnd - 1], cells[savedEnd - 1])) {
    openEnd--;
    savedEnd--;
  }
  if (openEnd > savedEnd) notebook.deleteCellRange(savedEnd, openEnd);
  if (openEnd < savedEnd) insert(openEnd, cells.slice(openEnd, savedEnd));
  cells.forEach((saved, at) => {
    const open = notebook.getCell(at);
    if (open.cell_type !== saved.cell_type) {
      insert(at, [saved]);
      notebook.deleteCell(at + 1);
    } else if (!isAlike(open, saved)) overwrite(open, saved);
  });
}
