/** Launcher cards and commands: a new notebook that is ready to run, and the lessons. */
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette, showErrorMessage } from "@jupyterlab/apputils";
import { ILauncher } from "@jupyterlab/launcher";
import type { NotebookPanel } from "@jupyterlab/notebook";
import { ServerConnection } from "@jupyterlab/services";
import { LabIcon } from "@jupyterlab/ui-components";

import { CATEGORY } from "./parts";
import { IS_SITE } from "./site/documents";

const SET_UP = `%load_ext playground
import numpy as np
import playground as pg

x = np.random.default_rng(0).standard_normal((512, 512), dtype=np.float32)
y = np.empty_like(x)`;

const FIRST_KERNEL = `%%kernel --ref "1 / (1 + np.exp(-x))"
def sigmoid(x, y):
    i, j = index()
    y[i, j] = 1 / (1 + exp(-x[i, j]))`;

const NO_SERVER_PART =
  "This server has not loaded the extension playground.lab_server. Restart JupyterLab, or copy " +
  "the lessons from a terminal: playground lab --copy-only";

function icon(name: string, path: string): LabIcon {
  const shape = `<path class="jp-icon-brand1" fill="#1976d2" fill-rule="evenodd" d="${path}"/>`;
  const svgstr = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">${shape}</svg>`;
  return new LabIcon({ name: `kernel-playground:${name}`, svgstr });
}

const GRID = [2, 9, 16].flatMap((y) => [2, 9, 16].map((x) => `M${x} ${y}h6v6h-6z`)).join("");
const BOOK = "M1 4q6-2 10 1v16q-4-3-10-1zM23 4q-6-2-10 1v16q4-3 10-1z";

/** The default kernel if it is Python, else the first that is. */
function pythonKernel({ serviceManager }: JupyterFrontEnd): string | undefined {
  const { default: usual = "", kernelspecs = {} } = serviceManager.kernelspecs.specs ?? {};
  const names = [usual, ...Object.keys(kernelspecs)];
  return names.find((name) => kernelspecs[name]?.language === "python");
}

async function newNotebook(app: JupyterFrontEnd, cwd: unknown): Promise<NotebookPanel | undefined> {
  await app.serviceManager.kernelspecs.ready;
  const panel = (await app.commands.execute("notebook:create-new", {
    kernelName: pythonKernel(app),
    ...(typeof cwd === "string" && { cwd }),
  })) as NotebookPanel | undefined;
  if (!panel) return undefined;
  await panel.context.ready;
  const cells = [SET_UP, FIRST_KERNEL].map((source) => ({
    cell_type: "code",
    source,
    metadata: { trusted: true },
  }));
  panel.context.model.sharedModel.insertCells(0, cells);
  panel.context.model.sharedModel.clearUndoHistory();
  panel.content.activeCellIndex = 0;
  await panel.context.save();
  return panel;
}

/** Has the server copy those that the learner lacks, and returns the first one's path. */
async function copyLessons(app: JupyterFrontEnd): Promise<string> {
  const settings = app.serviceManager.serverSettings;
  const address = `${settings.baseUrl.replace(/\/$/, "")}/kernel-playground/lessons`;
  const response = await ServerConnection.makeRequest(address, { method: "POST" }, settings);
  // Jupyter answers a POST to an unknown address with a page, and a status of 403 or 404.
  if (!response.headers.get("Content-Type")?.includes("json")) throw new Error(NO_SERVER_PART);
  if (!response.ok) throw await ServerConnection.ResponseError.create(response);
  return ((await response.json()) as { path: string }).path;
}

async function openLessons(app: JupyterFrontEnd): Promise<unknown> {
  try {
    const path = IS_SITE ? "lessons/00-start-here.ipynb" : await copyLessons(app);
    // The file browser then lists the other lessons.
    if (app.commands.hasCommand("filebrowser:go-to-path"))
      await app.commands.execute("filebrowser:go-to-path", { path, dontShowBrowser: true });
    return await app.commands.execute("docmanager:open", { path });
  } catch (error) {
    await showErrorMessage("The lessons cannot be opened", (error as Error).message);
    return undefined;
  }
}

export const launcherPlugin: JupyterFrontEndPlugin<void> = {
  id: "kernel-playground:launcher",
  description: "Adds cards and commands for a new playground notebook and for the lessons.",
  autoStart: true,
  optional: [ILauncher, ICommandPalette],
  activate(app, launcher: ILauncher | null, palette: ICommandPalette | null) {
    const cards = [
      {
        command: "kernel-playground:new-notebook",
        labels: ["Playground", "New Playground Notebook"],
        caption: "Start a notebook with a first GPU kernel",
        icon: icon("notebook", GRID),
        execute: (args: { cwd?: unknown }) => newNotebook(app, args.cwd),
      },
      {
        command: "kernel-playground:open-lessons",
        labels: ["GPU Lessons", "Open GPU Lessons"],
        caption: "Open the lessons on GPU kernels. Your earlier work in them is kept",
        icon: icon("lessons", BOOK),
        execute: () => openLessons(app),
      },
    ] as const;
    cards.forEach(({ command, labels, caption, icon, execute }, place) => {
      app.commands.addCommand(command, {
        label: (args) => labels[args.isLauncher ? 0 : 1],
        icon: (args) => (args.isLauncher ? icon : undefined),
        caption,
        execute,
      });
      // Between "Notebook" and "Console", in the versions that rank categories.
      const where = { category: CATEGORY, categoryRank: 10, rank: place };
      launcher?.add({ command, args: { isLauncher: true }, ...where });
      palette?.addItem({ command, category: CATEGORY });
    });
  },
};
