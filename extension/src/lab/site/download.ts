/** The learner's work as a zip. `teaching/marking/submissions.py` gives it one row. */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { InputDialog, Notification } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import type { Contents } from "@jupyterlab/services";
import { strFromU8, strToU8, zipSync } from "fflate";

import { isNotebook, isTypedAlike, kept, published, unsaved } from "./documents";

const MARKER = ".playground-work.json";
const NAME_KEY = "kernel-playground:learner";
const LONGEST_NAME = 60;

type Files = Map<string, Uint8Array>;

async function pathsIn(contents: Contents.IManager, folder: string): Promise<string[]> {
  const entries = (await contents.get(folder, { content: true })).content as Contents.IModel[];
  const found = entries.map(async ({ type, path }) =>
    type === "directory" ? pathsIn(contents, path) : [path],
  );
  return (await Promise.all(found)).flat();
}

/** What the browser keeps, and over it what is not saved yet: a full disk must not lose that. */
async function ownFiles(app: JupyterFrontEnd, paths: string[]): Promise<Files> {
  const files: Files = new Map();
  for (const path of paths) {
    const file = await kept(app.serviceManager.contents, path);
    if (file) files.set(path, new Uint8Array(await file.arrayBuffer()));
  }
  for (const { path, model } of unsaved(app)) files.set(path, strToU8(model.toString()));
  return files;
}

/** Opening a notebook is enough to save it, and its exercises must not count for that. */
async function isAsPublished(path: string, notebook: Uint8Array): Promise<boolean> {
  const original = await (await published(path))?.text();
  return original !== undefined && isTypedAlike(path, original, strFromU8(notebook));
}

/** Adds the site's files that a notebook may open or import. Returns those that cannot be had. */
async function addNeighbours(files: Files, paths: string[]): Promise<string[]> {
  const folders = [...files.keys()].filter(isNotebook).map((path) => path.replace(/[^/]*$/, ""));
  const wanted = paths.filter(
    (path) => !isNotebook(path) && !files.has(path) && folders.some((f) => path.startsWith(f)),
  );
  await Promise.all(
    wanted.map(async (path) => {
      const response = await published(path);
      if (response) files.set(path, new Uint8Array(await response.arrayBuffer()));
    }),
  );
  return wanted.filter((path) => !files.has(path));
}

/** A name that every system takes for a folder, and that none hides. */
function folderName(learner: string): string {
  const words = learner.normalize("NFC").match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}'-]*/gu) ?? [];
  return Array.from(words.join(" ")).slice(0, LONGEST_NAME).join("").trim() || "My work";
}

function save(files: Files, learner: string): void {
  const folder = folderName(learner);
  const about = { version: 1, learner: Array.from(learner.trim()).slice(0, LONGEST_NAME).join("") };
  files.set(MARKER, strToU8(JSON.stringify(about)));
  const members = [...files].map(([path, bytes]) => [PathExt.join(folder, path), bytes] as const);
  const zip = zipSync(Object.fromEntries(members));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([zip], { type: "application/zip" }));
  link.download = `${folder}.zip`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function downloadWork(app: JupyterFrontEnd): Promise<void> {
  const paths = await pathsIn(app.serviceManager.contents, "");
  const files = await ownFiles(app, paths);
  for (const [path, bytes] of files) {
    if (isNotebook(path) && (await isAsPublished(path, bytes))) files.delete(path);
  }
  if (!files.size) {
    Notification.info("There is nothing to download yet: you have not edited a notebook.", {
      autoClose: 5000,
    });
    return;
  }
  const { value: learner } = await InputDialog.getText({
    title: "Download my work",
    label: `The zip will hold ${[...files.keys()].sort().join(", ")}. Your name:`,
    required: true,
    text: localStorage.getItem(NAME_KEY) ?? "",
    okLabel: "Download",
  });
  if (learner === null) return;
  const missing = await addNeighbours(files, paths);
  save(files, learner);
  localStorage.setItem(NAME_KEY, learner);
  if (missing.length) {
    const lacks = `the site cannot be reached for ${missing[0]}, which a notebook may need`;
    Notification.warning(`Your work is in the zip, but ${lacks}.`, { autoClose: false });
  }
}
