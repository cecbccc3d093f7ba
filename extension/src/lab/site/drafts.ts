/**
 * Keeps the edits that came after the last autosave. A closing page cannot wait for JupyterLite's
 * database, so they go to `localStorage`, which takes them at once, and the next page saves them.
 */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { PageConfig } from "@jupyterlab/coreutils";
import type { Contents } from "@jupyterlab/services";

import { type Context, isNotebook, isTypedAlike, kept, unsaved } from "./documents";
import { baseModified, copyForConflict } from "./tabs";

// The 1 is the format's version. Sites on one host share `localStorage`.
const PREFIX = `kernel-playground:draft:1:${PageConfig.getBaseUrl()} `;
const TAB = Math.random(); // each has its own draft of a file

const keyOf = (path: string) => `${PREFIX}${path}\n${TAB}`;
const pathOf = (key: string) => key.slice(PREFIX.length).replace(/\n.*$/, "");

interface Draft {
  /** When the file was saved that these edits were made to. */
  base: string | undefined;
  text: string;
}

function withoutOutputs(notebook: string): string {
  const { cells, ...rest } = JSON.parse(notebook) as { cells: { outputs?: unknown[] }[] };
  return JSON.stringify({
    ...rest,
    cells: cells.map((cell) => (cell.outputs ? { ...cell, outputs: [] } : cell)),
  });
}

function write(context: Context): void {
  const { path, model } = context;
  const store = (text: string) => {
    const draft: Draft = { base: baseModified(context), text };
    try {
      localStorage.setItem(keyOf(path), JSON.stringify(draft));
      return true;
    } catch {
      return false; // it holds about 5 MB
    }
  };
  if (!store(model.toString()) && isNotebook(path)) store(withoutOutputs(model.toString()));
}

async function recover(contents: Contents.IManager, path: string, draft: Draft): Promise<void> {
  const saved = await kept(contents, path);
  if (saved && (await contents.get(path, { content: false })).last_modified !== draft.base) {
    if (isTypedAlike(path, await saved.text(), draft.text)) return;
    // Another tab has saved the file since, and neither version may replace the other.
    path = await copyForConflict(contents, path);
  }
  await contents.save(
    path,
    isNotebook(path)
      ? { type: "notebook", format: "json", content: JSON.parse(draft.text) as unknown }
      : { type: "file", format: "text", content: draft.text },
  );
}

/** It must end before any document opens. A draft that cannot be saved waits for the next page. */
export async function recoverDrafts(contents: Contents.IManager): Promise<void> {
  for (const key of Object.keys(localStorage).filter((each) => each.startsWith(PREFIX))) {
    try {
      const draft = JSON.parse(localStorage.getItem(key) ?? "") as Draft;
      await recover(contents, pathOf(key), draft);
      localStorage.removeItem(key);
    } catch (error) {
      console.warn(`${key} could not be recovered`, error);
    }
  }
}

/** A page is hidden as it closes. A hidden tab may also be discarded with no further warning. */
export function keepDrafts(app: JupyterFrontEnd): void {
  const keep = () => {
    for (const context of unsaved(app)) {
      const key = keyOf(context.path);
      write(context);
      context.save().then(
        () => localStorage.removeItem(key),
        () => undefined, // the draft stays, and JupyterLab has said why
      );
    }
  };
  document.addEventListener("visibilitychange", () => document.hidden && keep());
  window.addEventListener("pagehide", () => unsaved(app).forEach(write));
}
