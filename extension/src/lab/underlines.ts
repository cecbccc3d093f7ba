/** Errors and findings in a cell's editor, with their text under the pointer. */
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import type { Extension, Text } from "@codemirror/state";
import { ViewPlugin } from "@codemirror/view";
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";
import { INotebookTracker } from "@jupyterlab/notebook";

import { LabMessages, type Underline } from "./messages";
import { Ledger } from "./ledger";
import { addProblemCommands, described, explanation, offset } from "./problems";

function diagnostic(underline: Underline, text: Text): Diagnostic {
  return {
    from: offset(text, underline.line, underline.start),
    to: offset(text, underline.line, underline.end),
    severity: underline.severity,
    markClass: "kp-underline",
    message: underline.message,
    renderMessage: () => described(underline),
  };
}

/** Keeps an editor's diagnostics those of the ledger. */
function following(ledger: Ledger, cell: unknown): Extension {
  return ViewPlugin.define((view) => {
    let destroyed = false;
    // Deferred, since an edit is heard of while the editor is still applying it.
    const show = () =>
      queueMicrotask(() => {
        if (destroyed) return;
        const diagnostics = ledger.underlines(cell).map((each) => diagnostic(each, view.state.doc));
        view.dispatch(setDiagnostics(view.state, diagnostics));
      });
    const onChanged = (_: unknown, changed: unknown) => {
      if (changed === cell) show();
    };
    ledger.changed.connect(onChanged);
    if (ledger.underlines(cell).length) show();
    return {
      destroy() {
        destroyed = true;
        ledger.changed.disconnect(onChanged);
      },
    };
  });
}

export const underlinesPlugin: JupyterFrontEndPlugin<void> = {
  id: "kernel-playground:underlines",
  description: "Underlines errors and the checker's findings in their cells.",
  autoStart: true,
  requires: [LabMessages, IEditorExtensionRegistry, INotebookTracker],
  optional: [ICommandPalette],
  activate(
    app,
    labMessages: LabMessages,
    editors: IEditorExtensionRegistry,
    notebooks: INotebookTracker,
    palette: ICommandPalette | null,
  ) {
    const ledger = new Ledger();
    labMessages.connect((_, { panel, labMessage }) => {
      if (panel.model) ledger.take(panel.model, labMessage);
    });
    editors.addExtension({
      name: "kernel-playground:underlines",
      factory: ({ model }) =>
        EditorExtensionRegistry.createImmutableExtension([following(ledger, model), explanation]),
    });
    addProblemCommands(app, palette, notebooks, ledger);
  },
};
