/** Gives a cell WGSL's highlighting, indentation and comments while its flags say `--lang wgsl`. */
import { LanguageSupport } from "@codemirror/language";
import { Compartment, EditorState, type Extension, Prec } from "@codemirror/state";
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
  IEditorLanguageRegistry,
} from "@jupyterlab/codemirror";

import { wgsl } from "./wgsl";

// As in `playground/ui/notebook/flags.py`: a flag in a string or a comment does not count.
const TOKEN = /"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'|#.*|(?<lang>\s--lang[\s="']+wgsl(?![\w-]))/g;
const WGSL = Prec.highest(wgsl);
const OWN: Extension = [];

function languageOf(lines: Iterable<string>): Extension {
  for (const line of lines) {
    if (/^\s*(#|$)/.test(line)) continue;
    const tokens = /^\s*%%kernel\s/.test(line) ? [...line.matchAll(TOKEN)] : [];
    return tokens.some((token) => token.groups?.lang) ? WGSL : OWN;
  }
  return OWN;
}

function followingFlags(source: string): Extension {
  const compartment = new Compartment();
  return [
    compartment.of(languageOf(source.split(/\r\n?|\n/))),
    EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
      if (!docChanged) return null;
      const language = languageOf(newDoc.iterLines());
      const same = language === compartment.get(startState);
      return same ? null : { effects: compartment.reconfigure(language) };
    }),
  ];
}

export const highlightingPlugin: JupyterFrontEndPlugin<void> = {
  id: "kernel-playground:wgsl",
  description: "Highlights WGSL in cells, files and Markdown.",
  autoStart: true,
  requires: [IEditorExtensionRegistry, IEditorLanguageRegistry],
  activate(_, editors: IEditorExtensionRegistry, languages: IEditorLanguageRegistry) {
    editors.addExtension({
      name: "kernel-playground:wgsl",
      factory: ({ model: { sharedModel } }) =>
        "cell_type" in sharedModel && sharedModel.cell_type === "code"
          ? EditorExtensionRegistry.createImmutableExtension(
              followingFlags(sharedModel.getSource()),
            )
          : null,
    });
    if (!languages.findByName("wgsl")) {
      const support = new LanguageSupport(wgsl);
      languages.addLanguage({ name: "WGSL", mime: "text/wgsl", extensions: ["wgsl"], support });
    }
  },
};
