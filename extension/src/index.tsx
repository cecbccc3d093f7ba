/** Mounts the widget in an output. */
import type { Render } from "@anywidget/types";
import { render } from "preact";

import { App, type Memory } from "./app";
import { Connection } from "./connection";
import { keepPlainKeys, nameSliders } from "./host";
import type { Traits } from "./protocol";
import { disableControls, watchPython } from "./stopped";

declare const STYLES: string; // the build fills in styles/all.css

// anywidget's own `_css` is parsed again for each output, which restyles the whole page.
document.head.append(Object.assign(document.createElement("style"), { textContent: STYLES }));

// A cell that runs again opens at the tab that was last chosen under it.
const cells = new Map<string, Memory>();

/** The render function of one model, which may have several views. */
export function makeRender(): Render<Traits> {
  let views = 0;
  // JupyterLab makes a new view when an output is updated, which keeps the tab too.
  const own: Memory = {};
  return ({ model, el }) => {
    const cell = model.get("cell");
    if (cell && !cells.has(cell)) cells.set(cell, own);
    const memory = cells.get(cell ?? "") ?? own;
    const draw = () => {
      const [content, status] = [model.get("content"), model.get("status")];
      render(<App {...{ connection, content, status, stopped, memory }} />, el);
    };
    const stop = () => {
      if (stopped || !shown) return;
      stopped = true;
      disableControls(model);
      draw();
    };
    let [shown, stopped] = [true, false];
    const connection = new Connection(model, stop);
    el.classList.add("kp-host");
    model.on("change:content", draw);
    model.on("change:status", draw);
    const stopWatching = watchPython(model, el, stop);
    draw();
    const freeKeys = keepPlainKeys(el);
    const stopNaming = nameSliders(el);
    // Python keeps the arrays for as long as a page shows them.
    connection.tell({ kind: "presence", shown: ++views > 0 });
    return () => {
      shown = false;
      stopWatching();
      freeKeys();
      stopNaming();
      render(null, el);
      connection.tell({ kind: "presence", shown: --views > 0 });
    };
  };
}
