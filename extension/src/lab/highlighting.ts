/** Gives a cell the highlighting, indentation and comments of the language that its magic names. */
import { LanguageSupport } from "@codemirror/language";
import { Compartment, EditorState, type Extension, Prec } from "@codemirror/state";
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
  IEditorLanguageRegistry,
} from "@jupyterlab/codemirror";

import { cuda } from "./cuda";
import { wgsl } from "./wgsl";

// As in `playground/ui/notebook/flags.py`: a flag in a string or a comment does not count.
const TOKEN =
  /"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'|#.*|\s--lang[\s="']+(?<lang>wgsl|cuda)(?![\w-])/g;
const WGSL = Prec.highest(wgsl);
const CUDA = Prec.highest(cuda);
const OWN: Extension = [];

function languageOf(lines: Iterable<string>): Extension {
  for (const line of lines) {
    if (/^\s*(#|$)/.test(line)) continue;
    if (/^\s*%%cuda(\s|$)/.test(line)) return CUDA;
    const tokens = /^\s*%%kernel\s/.test(line) ? [...line.matchAll(TOKEN)] : [];
    const name = tokens.find((token) => token.groups?.lang)?.groups?.lang;
    return name === "wgsl" ? WGSL : name === "cuda" ? CUDA : OWN;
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
  description: "Highlights WGSL and CUDA C in cells, files and Markdown.",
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
    if (!languages.findByName("cuda")) {
      const support = new LanguageSupport(cuda);
      const extensions = ["cu", "cuh"];
      languages.addLanguage({ name: "CUDA", mime: "text/x-cuda", extensions, support });
    }
  },
};
