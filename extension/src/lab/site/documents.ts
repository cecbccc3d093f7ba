/** Whether `playground site` built this page, and its documents as published and as edited. */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { PageConfig, URLExt } from "@jupyterlab/coreutils";
import type { NotebookPanel } from "@jupyterlab/notebook";

/** `ui/site/lite.py` sets the option. A page with a server behind it has none. */
export const IS_SITE = PageConfig.getOption("kernelPlaygroundSite") === "true";

/** The file as the teacher published it, if there is one and it can be reached. */
export async function published(path: string): Promise<Response | undefined> {
  const address = URLExt.join(PageConfig.getBaseUrl(), "files", URLExt.encodeParts(path));
  const response = await fetch(address, { cache: "no-cache" }).catch(() => undefined);
  return response?.ok ? response : undefined;
}

/** The open documents that have changed since they were saved. */
export function unsaved({ shell }: JupyterFrontEnd): NotebookPanel["context"][] {
  const widgets = [...shell.widgets("main")] as { context?: NotebookPanel["context"] }[];
  return widgets.flatMap(({ context }) => (context?.model.dirty ? [context] : []));
}
