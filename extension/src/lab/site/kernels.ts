/** Starting and stopping Python, of which each notebook has its own in the page. */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Dialog } from "@jupyterlab/apputils";
import type { ICodeCellModel } from "@jupyterlab/cells";
import { PageConfig } from "@jupyterlab/coreutils";
import { type INotebookTracker, NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";

const LINKED = new URLSearchParams(location.search).get("path"); // JupyterLite soon removes it
const INTERRUPTS = ["notebook:interrupt-kernel", "kernelmenu:interrupt"];
const GRACE = 1500; // milliseconds, in which most cells end by themselves
const SERVICE_WORKER_PATIENCE = 10_000;

const pause = (milliseconds: number) => new Promise((done) => setTimeout(done, milliseconds));

/** Every notebook that was left open comes back with the page. A dozen Pythons must not. */
export function startWhenShown(app: JupyterFrontEnd, notebooks: INotebookTracker): void {
  const shown = (panel: NotebookPanel) =>
    new Promise<void>((resolve) => {
      const look = () => panel.isVisible && resolve();
      notebooks.currentChanged.connect(look, panel);
      app.shell.currentChanged?.connect(look, panel);
      look();
    });
  // JupyterLite opens the link's notebook too, but only after the last one has been shown again.
  const settled = app.restored
    .then<unknown>(() => LINKED && app.commands.execute("docmanager:open", { path: LINKED }))
    .catch(() => undefined);
  notebooks.widgetAdded.connect((_, panel) => {
    if (panel.context.path === LINKED) return;
    const { sessionContext } = panel;
    const initialize = sessionContext.initialize.bind(sessionContext);
    sessionContext.initialize = () => settled.then(() => shown(panel)).then(initialize);
  });
}

/** JupyterLite's interrupt only drops the cells that wait, so the one that runs needs a restart. */
async function offerRestart({ sessionContext, context }: NotebookPanel): Promise<void> {
  const kernel = sessionContext.session?.kernel;
  if (kernel?.status !== "busy") return;
  const dialog = new Dialog({
    title: "The cell is still running",
    body: "In a browser, only a restart stops Python. Your notebook is kept, but its variables are lost, so run its cells again.",
    buttons: [
      Dialog.cancelButton({ label: "Wait" }),
      Dialog.warnButton({ label: "Restart Python" }),
    ],
  });
  const ended = () => {
    if (kernel.status !== "busy") dialog.dispose();
  };
  kernel.statusChanged.connect(ended);
  await pause(GRACE);
  const answer = dialog.isDisposed ? undefined : await dialog.launch().catch(() => undefined);
  kernel.statusChanged.disconnect(ended);
  if (answer?.button.accept) await Promise.all([sessionContext.restartKernel(), context.save()]);
}

export function restartOnInterrupt(app: JupyterFrontEnd, notebooks: INotebookTracker): void {
  app.commands.commandExecuted.connect((_, { id }) => {
    const panel = notebooks.currentWidget;
    if (panel && INTERRUPTS.includes(id)) void offerRestart(panel);
  });
}

/** A new Python has none of our code loaded, so only the page can add to IPython's message. */
export function explainMissingMagic(): void {
  NotebookActions.executed.connect((_, { cell }) => {
    if (cell.model.type !== "code") return;
    const { outputs } = cell.model as ICodeCellModel;
    if (!JSON.stringify(outputs.toJSON()).includes("Cell magic `%%kernel` not found")) return;
    const text =
      "Python has started afresh. Run the notebook's first code cell, the one with `%load_ext playground`, and then the others that this one needs.\n";
    outputs.add({ output_type: "stream", name: "stderr", text });
  });
}

/**
 * Python reaches the notebook's folder through JupyterLite's service worker, and a kernel that
 * starts before that controls the page has no files. A forced reload bypasses it for good.
 */
async function serviceWorkerInControl(): Promise<void> {
  const workers = navigator.serviceWorker as ServiceWorkerContainer | undefined;
  const key = "kernel-playground:reloaded";
  const hasReloaded = sessionStorage.getItem(key);
  sessionStorage.removeItem(key);
  if (!workers || workers.controller || hasReloaded) return;
  const isClaimed = new Promise((done) => workers.addEventListener("controllerchange", done));
  const isBypassed = workers.ready.then(() => pause(1000));
  await Promise.race([isClaimed, isBypassed, pause(SERVICE_WORKER_PATIENCE)]);
  const registration = await workers.getRegistration().catch(() => undefined);
  if (registration?.active && !navigator.serviceWorker.controller) {
    sessionStorage.setItem(key, "once");
    location.reload();
    await pause(SERVICE_WORKER_PATIENCE);
  }
}

export async function reachFiles(): Promise<void> {
  await serviceWorkerInControl();
  // Unless it finds this, JupyterLite's next visit ends the workers of every site on the host.
  const worker = (navigator.serviceWorker as ServiceWorkerContainer | undefined)?.controller;
  if (worker)
    localStorage.setItem(`${worker.scriptURL}-version`, PageConfig.getOption("appVersion"));
}
