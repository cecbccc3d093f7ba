/** WGSL for CodeMirror. A cell's flag line, and the comments above it, are part of the language. */
import { StreamLanguage, type StringStream } from "@codemirror/language";
import { clike } from "@codemirror/legacy-modes/mode/clike";

const KEYWORDS = `alias break case const const_assert continue continuing default diagnostic
  discard else enable fn for if let loop override requires return struct switch var while`;
const SPACES = "function private workgroup uniform storage read write read_write";
const TYPE =
  /^(bool|[fiu](16|32|64)|array|atomic|ptr|vec[234][fhiu]?|mat[234]x[234][fh]?|sampler\w*|texture_\w+)$/;
const NUMBER = /^(0x[\da-f]*\.?[\da-f]*(p[-+]?\d+)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)(l?[fiu]|h)?/i;

interface State {
  tokenize: ((stream: StringStream, state: State) => string) | null;
}

export function words(text: string): Record<string, boolean> {
  return Object.fromEntries(text.split(/\s+/).map((word) => [word, true]));
}

/** Block comments nest, unlike C's. The depth is in a closure, since states are copied shallowly. */
function comment(depth: number): NonNullable<State["tokenize"]> {
  return (stream, state) => {
    let open = depth;
    while (open && !stream.eol()) {
      if (stream.match("/*")) open++;
      else if (stream.match("*/")) open--;
      else stream.next();
    }
    state.tokenize = open ? comment(open) : null;
    return "comment";
  };
}

export function restOfLine(stream: StringStream, style: string): string {
  stream.skipToEnd();
  return style;
}

const hooks = {
  "#": (stream: StringStream) => restOfLine(stream, "comment"),
  "%": (stream: StringStream) => !!stream.match("%kernel") && restOfLine(stream, "meta"),
  "@": (stream: StringStream) => stream.eatWhile(/\w/) && "meta",
  "/": (stream: StringStream, state: State) => !!stream.eat("*") && comment(1)(stream, state),
  token(stream: StringStream, _: State, style: string | null) {
    if (style !== "variable" && style !== "def") return undefined;
    if (TYPE.test(stream.current())) return "builtin";
    const called = stream.match(/^\s*\(/, false);
    return called ? "variableName.function.definition" : "variable";
  },
};

const settings = {
  name: "wgsl",
  keywords: words(KEYWORDS),
  atoms: words(`true false ${SPACES}`),
  number: NUMBER,
  isOperatorChar: /[-+*/%&|^~!=<>]/,
  indentStatements: false,
  indentSwitch: false,
  hooks,
};

// The package's declarations import their types from a module that no longer exists.
export const wgsl = StreamLanguage.define(
  clike(settings) as Parameters<typeof StreamLanguage.define>[0],
);
