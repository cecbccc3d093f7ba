/** What Python says with its reply to each cell. `playground/ui/notebook/lab_messages.py` writes it. */
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { INotebookTracker, type NotebookPanel } from "@jupyterlab/notebook";
import type { Kernel } from "@jupyterlab/services";
import { Token } from "@lumino/coreutils";
import { type ISignal, Signal } from "@lumino/signaling";

export interface Underline {
  /** Lines count from 1, and columns from 0 in UTF-16 units. */
  line: number;
  start: number;
  end: number;
  severity: "error" | "warning";
  title: string;
  message: string;
  hint: string;
}

export interface Device {
  label: string;
  details: string[];
}

export interface Bulletin {
  /** The id of the cell that ran. */
  origin: string;
  /** Each with the text that it had when it last ran. */
  cells: { id: string; text: string; underlines: Underline[] }[];
  device: Device;
}

export type Bulletins = ISignal<unknown, { panel: NotebookPanel; bulletin: Bulletin }>;
export const Bulletins = new Token<Bulletins>("kernel-playground:Bulletins");

function bulletinIn({ msg }: Kernel.IAnyMessageArgs): Bulletin | undefined {
  if (msg.header.msg_type !== "execute_reply") return undefined;
  const { payload } = msg.content as { payload?: { source?: string; version?: number }[] };
  const ours = payload?.find((each) => each.source === "kernel-playground" && each.version === 1);
  return ours as Bulletin | undefined;
}

export const bulletinsPlugin: JupyterFrontEndPlugin<Bulletins> = {
  id: "kernel-playground:bulletins",
  description: "Reads what Python says with its reply to each cell.",
  requires: [INotebookTracker],
  provides: Bulletins,
  activate(app, notebooks: INotebookTracker) {
    const bulletins = new Signal<unknown, { panel: NotebookPanel; bulletin: Bulletin }>(app);
    const follow = (panel: NotebookPanel) => {
      const read = (_: unknown, message: Kernel.IAnyMessageArgs) => {
        const bulletin = bulletinIn(message);
        if (bulletin) bulletins.emit({ panel, bulletin });
      };
      const listen = () => panel.sessionContext.session?.kernel?.anyMessage.connect(read, panel);
      panel.sessionContext.kernelChanged.connect(listen, panel);
      listen();
    };
    notebooks.forEach(follow);
    notebooks.widgetAdded.connect((_, panel) => follow(panel));
    return bulletins;
  },
};
