/** Mounts an animation in an output. `../loader.ts` loads it. */
import type { Render } from "@anywidget/types";
import type { Kernel } from "@jupyterlab/services";
import { render } from "preact";

import { keepPlainKeys } from "../host";
import { watchPython } from "../stopped";
import { App } from "./app";
import { Player } from "./player";
import type { Message, Traits } from "./protocol";

declare const STYLES: string; // the build fills in style.css

// First in the page, so that its copy of frame.css overrides none of the main widget's rules.
document.head.prepend(Object.assign(document.createElement("style"), { textContent: STYLES }));

export function makeRender(): Render<Traits> {
  return ({ model, el }) => {
    const content = model.get("content");
    const listening = new AbortController();
    const { signal } = listening;
    const player = new Player(
      content.first,
      (request) => model.send(request),
      () => signal.aborted || render(<App player={player} content={content} />, el),
    );
    // The loader empties the status of a model that has been closed.
    const noticeEnd = () => (model.get("status") as Traits["status"] | null)?.ended && player.end();
    const leave = () => player.send({ kind: "leave" });
    el.classList.add("kp-host");
    model.on("msg:custom", (message: Message, buffers: DataView[]) =>
      player.receive(message, buffers),
    );
    model.on("change:status", noticeEnd);
    noticeEnd();
    const stopWatching = watchPython(model as never, el, () => player.end());
    const freeKeys = keepPlainKeys(el);

    let inView = false;
    const noticeSight = () => player.setVisible(inView && !document.hidden);
    const observer = new IntersectionObserver((entries) => {
      inView = entries.at(-1)?.isIntersecting ?? false;
      noticeSight();
    });
    observer.observe(el);
    document.addEventListener("visibilitychange", noticeSight, { signal });
    window.addEventListener("pagehide", leave, { signal });
    const { kernel } = model.widget_manager as { kernel?: Kernel.IKernelConnection | null };
    const reconnect = (_: unknown, status: string) =>
      status === "connected" && player.forgetRequest();
    kernel?.connectionStatusChanged.connect(reconnect);
    noticeSight();

    return () => {
      listening.abort();
      observer.disconnect();
      kernel?.connectionStatusChanged.disconnect(reconnect);
      stopWatching();
      freeKeys();
      leave();
      player.end();
      render(null, el);
    };
  };
}
