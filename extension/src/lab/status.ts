/** The current notebook's device, in the status bar. */
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { Dialog, ICommandPalette, showDialog } from "@jupyterlab/apputils";
import { INotebookTracker } from "@jupyterlab/notebook";
import type { Kernel } from "@jupyterlab/services";
import { IStatusBar } from "@jupyterlab/statusbar";
import { Signal } from "@lumino/signaling";
import { Widget } from "@lumino/widgets";

import { LabMessages, type Device } from "./messages";
import { CATEGORY, element } from "./parts";
import { IS_SITE } from "./site/documents";

const COMMAND = "kernel-playground:show-devices";
const ENDED: Kernel.Status[] = ["restarting", "autorestarting", "terminating", "dead"];

async function showDevices({ details }: Device): Promise<void> {
  const lines = IS_SITE ? details : [...details, "For more, run !playground doctor in a cell."];
  const node = element("div", "", ...lines.map((line) => element("p", "", line)));
  await showDialog({ title: "Devices", body: new Widget({ node }), buttons: [Dialog.okButton()] });
}

export const statusPlugin: JupyterFrontEndPlugin<void> = {
  id: "kernel-playground:status",
  description: "Shows the current notebook's device in the status bar.",
  autoStart: true,
  requires: [LabMessages, INotebookTracker],
  optional: [IStatusBar, ICommandPalette],
  activate(
    app,
    labMessages: LabMessages,
    notebooks: INotebookTracker,
    statusBar: IStatusBar | null,
    palette: ICommandPalette | null,
  ) {
    const devices = new Map<string, Device>(); // by the kernel's id, which its notebooks share
    const current = () => {
      const panel = notebooks.currentWidget;
      const kernel = panel === app.shell.currentWidget && panel?.sessionContext.session?.kernel;
      return kernel ? devices.get(kernel.id) : undefined;
    };
    const button = element("button", "kp-device");
    const changed = new Signal<unknown, void>(app);
    const update = () => {
      const device = current();
      button.textContent = device?.label ?? "";
      button.title = device?.details.join("\n") ?? "";
      changed.emit();
    };
    const forget = (kernel: Kernel.IKernelConnection, status: Kernel.Status) => {
      if (ENDED.includes(status) && devices.delete(kernel.id)) update();
    };

    labMessages.connect((_, { panel, labMessage }) => {
      const kernel = panel.sessionContext.session?.kernel;
      if (!kernel) return;
      devices.set(kernel.id, labMessage.device);
      kernel.statusChanged.connect(forget);
      update();
    });
    notebooks.widgetAdded.connect((_, panel) => panel.sessionContext.kernelChanged.connect(update));
    notebooks.currentChanged.connect(update);
    app.shell.currentChanged?.connect(update);

    app.commands.addCommand(COMMAND, {
      label: "Show Devices",
      isEnabled: () => !!current(),
      execute: async () => {
        const device = current();
        if (device) await showDevices(device);
      },
    });
    palette?.addItem({ command: COMMAND, category: CATEGORY });
    button.addEventListener("click", () => void app.commands.execute(COMMAND));
    statusBar?.registerStatusItem("kernel-playground:status", {
      item: new Widget({ node: button }),
      align: "left",
      rank: 3,
      isActive: () => !!current(),
      activeStateChanged: changed,
    });
  },
};
