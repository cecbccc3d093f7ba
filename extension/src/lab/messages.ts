/** What Python says with its reply to each cell. `ui/notebook/lab_messages.py` writes it. */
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

export interface LabMessage {
  /** The id of the cell that ran. */
  origin: string;
  /** Each with the text that it had when it last ran. */
  cells: { id: string; text: string; underlines: Underline[] }[];
  device: Device;
}

export type LabMessages = ISignal<unknown, { panel: NotebookPanel; labMessage: LabMessage }>;
export const LabMessages = new Token<LabMessages>("kernel-playground:LabMessages");

function labMessageIn({ msg }: Kernel.IAnyMessageArgs): LabMessage | undefined {
  if (msg.header.msg_type !== "execute_reply") return undefined;
  const { payload } = msg.content as { payload?: { source?: string; version?: number }[] };
  const ours = payload?.find((each) => each.source === "kernel-playground" && each.version === 1);
  return ours as LabMessage | undefined;
}

export const labMessagesPlugin: JupyterFrontEndPlugin<LabMessages> = {
  id: "kernel-playground:messages",
  description: "Reads what Python says with its reply to each cell.",
  requires: [INotebookTracker],
  provides: LabMessages,
  activate(app, notebooks: INotebookTracker) {
    const labMessages = new Signal<unknown, { panel: NotebookPanel; labMessage: LabMessage }>(app);
    const follow = (panel: NotebookPanel) => {
      const read = (_: unknown, message: Kernel.IAnyMessageArgs) => {
        const labMessage = labMessageIn(message);
        if (labMessage) labMessages.emit({ panel, labMessage });
      };
      const listen = () => panel.sessionContext.session?.kernel?.anyMessage.connect(read, panel);
      panel.sessionContext.kernelChanged.connect(listen, panel);
      listen();
    };
    notebooks.forEach(follow);
    notebooks.widgetAdded.connect((_, panel) => follow(panel));
    return labMessages;
  },
};
