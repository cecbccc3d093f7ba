/** Finding out that a widget's Python has stopped, and what the widget shows after that. */
import type { AnyModel } from "@anywidget/types";
import type { Kernel } from "@jupyterlab/services";

import { type Content, PAGE, type Status, type Traits } from "./protocol";

// Each means that the process which made the widget has ended. "starting" is that of the next one.
const ENDED = ["restarting", "autorestarting", "starting", "dead"];

/**
 * ipywidgets marks a model as disconnected on a restart, and if it comes from a saved notebook.
 * A crash and a shutdown show only on the kernel's connection, which JupyterLab's manager has.
 */
export function watchPython(model: AnyModel<Traits>, view: HTMLElement, onStop: () => void) {
  const { kernel } = model.widget_manager as { kernel?: Kernel.IKernelConnection | null };
  const onStatus = (_: unknown, status: string) => {
    if (ENDED.includes(status)) onStop();
  };
  if (view.classList.contains("jupyter-widgets-disconnected")) onStop();
  model.on("comm_live_update", onStop);
  kernel?.statusChanged.connect(onStatus);
  kernel?.disposed.connect(onStop);
  return () => {
    kernel?.statusChanged.disconnect(onStatus);
    kernel?.disposed.disconnect(onStop);
  };
}

/** The controls are ipywidgets' own, and Python is not there to disable them. */
export function disableControls(model: AnyModel<Traits>): void {
  for (const id of model.get("inputs"))
    void model.widget_manager
      .get_model<{ disabled: boolean }>(id)
      .then((input) => input.set("disabled", true));
}

/** Nothing is under way in a widget that has lost its arrays, so nothing may say that it is. */
export function withNothingPending(content: Content, status: Status): Content {
  const { runs, checks, notes } = content.summary;
  const awaited = [...content.summary.awaited, ...(status.awaited ? [PAGE] : [])];
  const summary = {
    ...content.summary,
    runs: runs.map((run) =>
      run.mark === "…"
        ? { ...run, mark: "–", verdict: run.verdict.replace(/,.*/, ", unconfirmed") }
        : run,
    ),
    awaited: [],
    checks: checks.map((check) =>
      check.state === "pending"
        ? { ...check, mark: "–", verdict: "unchecked", reason: "the check did not finish" }
        : check,
    ),
    notes: [...awaited.map((label) => `There is no result from ${label}.`), ...notes],
  };
  return { ...content, summary };
}
