/** Whether `playground site` built this page, and its documents as published and as edited. */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { PageConfig, URLExt } from "@jupyterlab/coreutils";
import type { NotebookPanel } from "@jupyterlab/notebook";
import type { Contents } from "@jupyterlab/services";

/** `ui/site/lite.py` sets the option. A page with a server behind it has none. */
export const IS_SITE = PageConfig.getOption("kernelPlaygroundSite") === "true";

export type Context = NotebookPanel["context"];

export const isNotebook = (path: string) => path.toLowerCase().endsWith(".ipynb");

/** The file as the teacher published it, if there is one and it can be reached. */
export async function published(path: string): Promise<Response | undefined> {
  const address = URLExt.join(PageConfig.getBaseUrl(), "files", URLExt.encodeParts(path));
  const response = await fetch(address).catch(() => undefined);
  return response?.ok ? response : undefined;
}

/** The learner's own copy, if the browser keeps one. */
export async function kept(contents: Contents.IManager, path: string): Promise<Blob | undefined> {
  const address = await contents.getDownloadUrl(path.replaceAll("%", "%25")); // it is decoded
  if (!address.startsWith("blob:")) return undefined;
  const blob = await (await fetch(address)).blob();
  URL.revokeObjectURL(address);
  return blob;
}

/** The open documents that have changed since they were saved. */
export function unsaved({ shell }: JupyterFrontEnd): Context[] {
  const widgets = [...shell.widgets("main")] as { context?: Context }[];
  const changed = widgets.flatMap(({ context }) => (context?.model.dirty ? [context] : []));
  return [...new Set(changed)].filter(({ isReady }) => isReady);
}

function sources(notebook: string): string {
  const { cells } = JSON.parse(notebook) as {
    cells: { cell_type: string; source: string | string[] }[];
  };
  const typed = cells.map(({ cell_type, source }) => [cell_type, [source].flat().join("")]);
  return JSON.stringify(typed.filter(([, source]) => source));
}

/** Whether the same has been typed in both. A notebook's outputs and metadata do not count. */
export function isTypedAlike(path: string, one: string, other: string): boolean {
  try {
    return isNotebook(path) ? sources(one) === sources(other) : one === other;
  } catch {
    return false; // it is damaged, or the host answers every address with a page
  }
}

function base64(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^[^,]*,?/, ""));
    reader.onerror = () => reject(new Error(reader.error?.message));
    reader.readAsDataURL(blob.slice());
  });
}

/**
 * JupyterLite decodes a published file by its name, and Python gets it encoded again. That rounds
 * JSON's long integers, spoils text that is not UTF-8 and loses a `.jsonl` file, so it is bypassed.
 */
export function readPublishedFilesExactly(contents: Contents.IManager): void {
  const get = contents.get.bind(contents);
  contents.get = async (path, options) => {
    if (!options?.content || options.format === "json") return get(path, options);
    const model = await get(path, { ...options, content: false });
    const isPublished = model.type === "file" && !(await kept(contents, model.path));
    const file = isPublished ? await published(model.path) : undefined;
    if (!file) return get(path, options);
    return options.format === "text"
      ? { ...model, format: "text", content: await file.text() }
      : { ...model, format: "base64", content: await base64(await file.blob()) };
  };
}
