/**
 * Shows a result's saved HTML wherever its widget cannot be shown.
 *
 * JupyterLab picks one renderer for an output and never falls back, so a widget whose Python has
 * gone reads "model not found". Outputs carry no type of ours to hang a renderer on, and the widget
 * manager replaces any renderer of its own type. So the registry is taught to choose ours.
 */
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { type IRenderMime, IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { Signal } from "@lumino/signaling";
import { Panel, Widget } from "@lumino/widgets";

import { type Renderers, watchManager, WIDGET } from "./manager";
import { element } from "./parts";
import { IS_SITE } from "./site/documents";

const HTML = "text/html";
const EITHER = "application/x.kernel-playground.result"; // names the renderer, and is never stored
// As in `views/markup.py`, and in every notebook that was saved with our outputs.
const OPENING = '<div class="tex2jax_ignore mathjax_ignore"';
const SAVED = "Saved results. Run the cell to explore them.";
const FETCHING = "Saved results. Waiting for Python, which may still have the live ones.";

function isOurs(html: unknown): boolean {
  const first: unknown = Array.isArray(html) ? html[0] : html;
  return typeof first === "string" && first.startsWith(OPENING);
}

/**
 * ipywidgets' renderer polls two seconds for a missing model, and on a busy page gives up for good
 * although the model has come meanwhile. So it is made only once its model is there.
 */
class Result extends Panel implements IRenderMime.IRenderer {
  private model: IRenderMime.IMimeModel | null = null;
  private widgetId = "";
  private live = false;
  private readonly note = element("div", "kp-saved");

  constructor(private readonly renderers: Renderers) {
    super();
    renderers.changed.connect(() => {
      if (!this.live && renderers.manager?.has_model(this.widgetId)) void this.draw();
      else this.annotate();
    }, this);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const id = (model.data[WIDGET] as { model_id?: string } | undefined)?.model_id ?? "";
    // An output is updated as its runs and its check end. Its widget follows that by itself.
    if (this.live && id === this.widgetId) return;
    [this.model, this.widgetId] = [model, id];
    await this.draw();
  }

  private async draw(): Promise<void> {
    if (!this.model) return;
    const { registry, manager } = this.renderers;
    this.live = !!manager?.has_model(this.widgetId);
    for (const old of [...this.widgets]) old.dispose();
    const renderer = registry.createRenderer(this.live ? WIDGET : HTML);
    this.addWidget(renderer);
    if (!this.live) this.addWidget(new Widget({ node: this.note }));
    this.annotate();
    await renderer.renderModel(this.model);
  }

  private annotate(): void {
    // On a static site Python ends with the page, so it has no models that the page lacks.
    const isFetching = !IS_SITE && this.renderers.manager?.restoredStatus === false;
    this.note.textContent = isFetching ? FETCHING : SAVED;
  }
}

/** Each notebook and console has a clone of the application's registry, which is taught in turn. */
function teach(registry: IRenderMimeRegistry): IRenderMimeRegistry {
  const renderers = { registry, manager: null, changed: new Signal<unknown, void>(registry) };
  registry.addFactory({
    safe: false,
    mimeTypes: [EITHER],
    createRenderer: () => new Result(renderers),
  });
  const preferred = registry.preferredMimeType.bind(registry);
  const addFactory = registry.addFactory.bind(registry);
  const clone = registry.clone.bind(registry);
  registry.preferredMimeType = (bundle, safe) => {
    const type = preferred(bundle, safe);
    return type === WIDGET && isOurs(bundle[HTML]) ? EITHER : type;
  };
  registry.addFactory = (factory, rank) => {
    addFactory(factory, rank);
    if (factory.mimeTypes.includes(WIDGET)) void watchManager(renderers);
  };
  registry.clone = (options) => teach(clone(options));
  void watchManager(renderers);
  return registry;
}

export const savedResultsPlugin: JupyterFrontEndPlugin<void> = {
  id: "kernel-playground:saved-results",
  description: "Shows a result's saved HTML wherever its widget cannot be shown.",
  autoStart: true,
  requires: [IRenderMimeRegistry],
  activate(_, registry: IRenderMimeRegistry) {
    teach(registry);
  },
};
