/** What a static site needs and a server does not: keeping work, handing it in, and stopping. */
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application";
import { Dialog, ICommandPalette, showDialog, showErrorMessage } from "@jupyterlab/apputils";
import { PageConfig, PathExt } from "@jupyterlab/coreutils";
import { INotebookTracker, type NotebookPanel } from "@jupyterlab/notebook";
import type { Contents } from "@jupyterlab/services";
import { Widget } from "@lumino/widgets";

import { CATEGORY, element } from "../parts";
import { IS_SITE, published, readPublishedFilesExactly } from "./documents";
import { downloadWork } from "./download";
import { keepDrafts, recoverDrafts } from "./drafts";
import { explainMissingMagic, reachFiles, restartOnInterrupt, startWhenShown } from "./kernels";
import { shareBetweenTabs } from "./tabs";

async function startOver(app: JupyterFrontEnd, panel: NotebookPanel | null): Promise<void> {
  if (!panel || panel !== app.shell.currentWidget) throw new Error("Open a notebook first.");
  const { context } = panel;
  const original = await published(context.path);
  if (!original) throw new Error(`The site has no ${context.path}, or cannot be reached.`);
  const notebook = await original.text();
  const { button } = await showDialog({
    title: "Start over?",
    body: `${PathExt.basename(context.path)} becomes as the site has it now. Your version is kept beside it, as a copy.`,
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: "Start over" })],
  });
  if (!button.accept) return;
  await context.save();
  await app.serviceManager.contents.copy(context.path, PathExt.dirname(context.path));
  context.model.fromString(notebook);
  await context.save();
}

function askToPersist({ fileChanged }: Contents.IManager): void {
  const persist = () => {
    fileChanged.disconnect(persist);
    // Without this, a browser may clear the site's storage when its disk is short of room.
    if (isSecureContext) void navigator.storage.persist();
  };
  fileChanged.connect(persist);
}

export const sitePlugin: JupyterFrontEndPlugin<void> = {
  id: "kernel-playground:site",
  description: "On a static site, keeps the learner's work and downloads it as a zip.",
  autoStart: IS_SITE,
  requires: [INotebookTracker],
  optional: [ICommandPalette],
  async activate(app, notebooks: INotebookTracker, palette: ICommandPalette | null) {
    const home = element("a", "", "Start page");
    home.setAttribute("href", `${PageConfig.getBaseUrl()}index.html`);
    const bar = element("nav", "kp-site", home);
    const actions = [
      ["start-over", "Start over", () => startOver(app, notebooks.currentWidget)],
      ["download-work", "Download my work", () => downloadWork(app)],
    ] as const;
    for (const [name, label, act] of actions) {
      const command = `kernel-playground:${name}`;
      const execute = () =>
        act().catch((error: unknown) => showErrorMessage(label, (error as Error).message));
      app.commands.addCommand(command, { label, execute });
      palette?.addItem({ command, category: CATEGORY });
      const button = element("button", `kp-${name}`, label);
      button.addEventListener("click", () => void execute());
      bar.append(button);
    }
    const widget = new Widget({ node: bar });
    widget.id = "kp-site";
    app.shell.add(widget, "top", { rank: 1000 });

    startWhenShown(app, notebooks);
    restartOnInterrupt(app, notebooks);
    explainMissingMagic();
    const { contents } = app.serviceManager;
    readPublishedFilesExactly(contents);
    askToPersist(contents);
    shareBetweenTabs(app);
    keepDrafts(app);
    // No notebook opens until every plug-in has started.
    await recoverDrafts(contents);
    await reachFiles();
  },
};
