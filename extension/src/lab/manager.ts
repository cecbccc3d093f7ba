/** Follows a notebook's widget manager, so that no widget depends on how soon its model comes. */
import type { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import type { ISignal, Signal } from "@lumino/signaling";

export const WIDGET = "application/vnd.jupyter.widget-view+json";
const VIEW = "playground.ui.views.widget.live._View";

/** What this needs of ipywidgets. */
interface Model {
  get: (name: string) => unknown;
  comm?: { on_msg: (handler: (message: unknown) => unknown) => void };
  _handle_comm_msg: (message: unknown) => unknown;
}

interface Manager {
  has_model: (id: string) => boolean;
  register_model: (id: string, model: Promise<Model>) => void;
  /** Whether it has fetched the kernel's models. */
  restoredStatus: boolean;
  restored: ISignal<unknown, void>;
}

/** A notebook's renderers, whose widget manager comes only once it has a kernel. */
export interface Renderers {
  registry: IRenderMimeRegistry;
  manager: Manager | null;
  /** When the manager has come, has a new model, or has fetched them all. */
  changed: Signal<unknown, void>;
}

/**
 * anywidget holds a model's messages until its script has loaded, and if that takes two seconds it
 * drops them for good. Our script needs none held, so they go straight to ipywidgets' handler.
 */
function receiveWithoutWaiting(model: Model): void {
  if (model.get("_anywidget_id") !== VIEW) return;
  const base = Object.getPrototypeOf(Object.getPrototypeOf(model)) as Model;
  model.comm?.on_msg(base._handle_comm_msg.bind(model));
}

/** ipywidgets offers no way to a notebook's manager but through one of its renderers. */
export async function watchManager(renderers: Renderers): Promise<void> {
  if (!renderers.registry.getFactory(WIDGET)) return;
  const renderer = renderers.registry.createRenderer(WIDGET);
  // The application's own renderer is a placeholder, whose promise is never kept.
  const manager = await (renderer as { _manager?: { promise: Promise<Manager> } })._manager
    ?.promise;
  renderer.dispose();
  if (!manager) return;
  const announce = () => renderers.changed.emit();
  const register = manager.register_model.bind(manager);
  manager.register_model = (id, model) => {
    register(id, model);
    void model.then(receiveWithoutWaiting);
    announce();
  };
  manager.restored.connect(announce);
  renderers.manager = manager;
  announce();
}
