/**
 * Keeps the edits of every tab that has a document open. It replaces JupyterLab's "File Changed"
 * dialog, which an autosave would raise in mid-sentence, for the next space to answer.
 */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Notification } from "@jupyterlab/apputils";
import { PageConfig, PathExt } from "@jupyterlab/coreutils";
import { NotebookModel } from "@jupyterlab/notebook";
import type { Contents } from "@jupyterlab/services";

import { updateCells } from "./cells";
import { type Context, isTypedAlike, kept } from "./documents";

const SITE = `kernel-playground:saving:${PageConfig.getBaseUrl()}`;

/** The stored version that an open document's edits were made to. */
interface Base {
  text: string;
  modified: string | undefined;
}

const bases = new Map<Context, Base>();

export const baseModified = (context: Context) => bases.get(context)?.modified;

function rebase(context: Context, text = context.model.toString()): void {
  if (context.isDisposed) return;
  bases.set(context, { text, modified: context.contentsModel?.last_modified });
}

/** One tab at a time. A page that came over plain HTTP has no locks. */
async function inTurn(act: () => Promise<unknown>): Promise<void> {
  await (isSecureContext ? navigator.locks.request(SITE, act) : act());
}

/** Shows what another tab has saved. Returns false, and changes nothing, if both have edits. */
async function catchUp(contents: Contents.IManager, context: Context): Promise<boolean> {
  const { path, model } = context;
  const stored = await contents.get(path, { content: false }).catch(() => undefined);
  if (!stored || stored.last_modified === baseModified(context)) return true;
  const text = (await (await kept(contents, path))?.text())?.replace(/\r\n?/g, "\n");
  const base = bases.get(context);
  if (text === undefined || !base) return true;
  const { dirty } = model;
  const shown = model.toString();
  if (!isTypedAlike(path, text, base.text) && !isTypedAlike(path, text, shown)) {
    if (!isTypedAlike(path, shown, base.text)) return false;
    if (model instanceof NotebookModel) updateCells(model, text);
    else model.fromString(text);
    model.dirty = dirty;
  }
  bases.set(context, { text, modified: stored.last_modified });
  return true;
}

/** Copies the stored file, and says where one of two versions is about to be. */
export async function copyForConflict(contents: Contents.IManager, path: string): Promise<string> {
  const copy = await contents.copy(path, PathExt.dirname(path));
  const message = `${path} was edited in two tabs. The other version is in ${copy.path}.`;
  Notification.warning(message, { autoClose: false });
  return copy.path;
}

async function guard(contents: Contents.IManager, context: Context): Promise<void> {
  await context.ready;
  if (bases.has(context)) return; // it has a second view
  rebase(context);
  context.disposed.connect(() => bases.delete(context));
  context.lastModifiedCheckMargin = Infinity;
  const [save, revert] = [context.save.bind(context), context.revert.bind(context)];
  context.revert = () => inTurn(() => revert().then(() => rebase(context)));
  context.save = () =>
    inTurn(async () => {
      if (!(await catchUp(contents, context))) await copyForConflict(contents, context.path);
      if (context.isDisposed) return;
      const text = context.model.toString();
      await save();
      rebase(context, text);
    });
}

export function shareBetweenTabs({ docRegistry, serviceManager }: JupyterFrontEnd): void {
  const { contents } = serviceManager;
  for (const factory of ["Notebook", "Editor"]) {
    docRegistry.addWidgetExtension(factory, {
      createNew: (_, context) => void guard(contents, context as Context),
    });
  }
  const channel = new BroadcastChannel(SITE);
  contents.fileChanged.connect((_, { newValue }) => channel.postMessage(newValue?.path));
  channel.onmessage = ({ data }) => {
    for (const context of bases.keys()) {
      if (context.path === data) void inTurn(() => catchUp(contents, context));
    }
  };
}
