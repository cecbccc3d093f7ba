/**
 * CUDA C++ for CodeMirror. JupyterLab's own C++ grammar does not know `__global__`, `<<<` or a
 * cell's flag line, and colours the code around them wrongly.
 */
import { StreamLanguage, type StringStream } from "@codemirror/language";
import { clike } from "@codemirror/legacy-modes/mode/clike";

import { restOfLine, words } from "./wgsl";

const KEYWORDS = `alignas alignof asm auto break case catch class const const_cast constexpr
  continue decltype default delete do else enum explicit extern for friend goto if inline mutable
  namespace new noexcept operator private protected public register reinterpret_cast return sizeof
  static static_assert static_cast struct switch template this throw try typedef typename union
  using virtual volatile while __constant__ __device__ __forceinline__ __global__ __host__
  __launch_bounds__ __managed__ __noinline__ __restrict__ __shared__`;
const ATOMS = "true false nullptr NULL threadIdx blockIdx blockDim gridDim warpSize";
const TYPE =
  /^(void|bool|signed|unsigned|dim3|\w+_t|(u?(char|short|int|long|longlong)|float|double|(__)?half)[1-4]?)$/;
const NUMBER = /^(0x[\da-f'.]+(p[-+]?\d+)?|0b[01']+|(\d[\d']*\.?\d*|\.\d+)(e[-+]?\d+)?)[ulf]*/i;

const hooks = {
  "#": (stream: StringStream) => {
    stream.match(/^(include\s*<[^>]*>|\s*\w+)/);
    return "meta";
  },
  "%": (stream: StringStream) => !!stream.match(/^%(kernel|cuda)\b/) && restOfLine(stream, "meta"),
  token(stream: StringStream, _: unknown, style: string | null) {
    if (style !== "variable" && style !== "def") return undefined;
    if (TYPE.test(stream.current())) return "builtin";
    const called = stream.match(/^\s*(\(|<<<)/, false);
    return called ? "variableName.function.definition" : "variable";
  },
};

const settings = {
  name: "cuda",
  keywords: words(KEYWORDS),
  blockKeywords: words("class do else enum for if struct switch union while"),
  atoms: words(ATOMS),
  number: NUMBER,
  isOperatorChar: /[-+*/%&|^~!=<>?]/,
  indentStatements: false,
  hooks,
};

export const cuda = StreamLanguage.define(
  clike(settings) as Parameters<typeof StreamLanguage.define>[0],
);
