"""A launch as a whole CUDA C program: the kernel, a launcher, and a self-test."""

from __future__ import annotations

import ast
import base64
import math
from collections.abc import Iterator, Mapping
from importlib.resources import files
from itertools import combinations
from typing import Any

from numpy.typing import NDArray

from playground.compiler.analysis.access import atomics
from playground.compiler.ir import LaunchValue, Number, Type, nodes as ir
from playground.devices import registry
from playground.devices.cuda.codegen.emitter import CudaCode, passed_type
from playground.devices.cuda.codegen.memory import element_type
from playground.devices.cuda.codegen.spelling import TYPES, literal
from playground.devices.cuda.codegen.symbols import Symbols
from playground.devices.cuda.device import ALIGNMENT
from playground.runtime.limits import check_limits
from playground.tools import leaves
from playground.tools.export.launch import (
    ExportedLaunch,
    check_size,
    comment,
    fault_text,
    scalars_behind,
)
from playground.tools.export.tolerance import Allowance, allowances

_JUNK = 0x7B  # a byte that makes a huge float of every width
_LINE = 4000  # characters of data; Microsoft's compiler takes no string of over 16,380
_HEADERS = "algorithm", "cmath", "cstdio", "cstdlib", "cstring", "vector"
# The names that the launcher's own text uses, which none of its parameters may hide.
_OWN_NAMES = """
size_t dim3 fprintf refuse fits apart status record seen messages ranks cudaError_t cudaSuccess
cudaErrorAssert cudaMalloc cudaMemset cudaMemcpy cudaMemcpyDeviceToHost cudaFree cudaGetLastError
cudaDeviceSynchronize
"""
_OPERATORS: Mapping[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
# The ops of a host's formula that C has too.
_FUNCTIONS = {
    **{name: name for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "hypot")},
    **{name: name for name in ("exp", "exp2", "log", "log2", "log10", "sqrt", "tanh", "erf")},
    **{"abs": "fabs", "negative": "-"},
}
_GUARDS = f"""\
inline cudaError_t refuse(const char* reason) {{
    fprintf(stderr, "%s\\n", reason);
    return cudaErrorInvalidValue;
}}

inline bool fits(const void* array, size_t size, size_t wanted) {{
    return array && (size_t)array % {ALIGNMENT} == 0 && size == wanted;
}}

inline bool apart(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {{
    return (size_t)a + a_bytes <= (size_t)b || (size_t)b + b_bytes <= (size_t)a;
}}
"""
_ORDER_NOTE = (
    "The kernel uses the values that its atomics return, which depend on the order of the threads. "
    "If an output may come in any order, export it with unordered=NAME."
)


def cuda_program(exported: ExportedLaunch) -> str:
    program, call = _Program(exported), exported.call
    check_size(call.arrays[name] for name in (*call.arrays, *call.written))  # before and after
    opening = [
        f"{exported.name}, exported by Kernel Playground for one launch: {call.launch_text}.",
        "Build this file with nvcc and run it, or give it to `playground run`.",
        f"To call {program.launcher} from a program of your own, define NO_SELF_TEST first.",
    ]
    parts = [
        comment(opening),
        "#pragma nv_diagnostic push\n#pragma nv_diag_suppress 177, 550  // unused variables\n",
        program.code.listing.text.rstrip() + "\n",
        "#pragma nv_diagnostic pop\n",
        "".join(f"#include <{header}>\n" for header in _HEADERS),
        _GUARDS,
        "\n".join(program.launcher_lines()),
        f"#ifndef NO_SELF_TEST\nconst int JUNK = {_JUNK:#x};\n",
        (files(__package__) / "self_test.cuh").read_text("utf-8"),
        "\n".join(program.test_lines()),
        "#endif\n",
    ]
    return "\n".join(parts)


class _Program:
    def __init__(self, exported: ExportedLaunch) -> None:
        self.exported, self.call, device = exported, exported.call, registry.cuda()
        call, code = self.call, exported.call.plan.code(device)
        assert isinstance(code, CudaCode)
        check_limits(call.plan.variant, code, device)
        self.code, self.packed = code, device.pack(code, call.launch, 1)
        self.names = names = Symbols(code.span).names
        for name in (code.function, *_OWN_NAMES.split()):
            names.fresh(name)
        self.launcher = names.fresh(f"launch_{exported.name}")
        self.pointers = {array: names.fresh(array.name) for array in code.arrays}
        self.sizes = {array: names.fresh(f"{array.name}_size") for array in code.arrays}
        self.floats = {name: names.fresh(name) for name in self._free_floats()}

    def _free_floats(self) -> list[str]:
        """The arguments that the launcher takes. C must be able to work out all that they move."""
        call, behind = self.call, {n: scalars_behind(n, self.call) for n in self.code.values}
        fixed = {name for node in behind if not self._formula(node, {}) for name in behind[node]}
        used = {name for names in behind.values() for name in names} - fixed
        return [n for n in call.scalar_names if n in used and self.exported.is_free(n, call)]

    def _formula(self, node: LaunchValue, variables: Mapping[str, str]) -> str | None:
        """A float of the launch in C, in terms of these arguments, if C means the same by it."""
        if not isinstance(node, ir.Parameter) or not node.type.is_float:
            return None
        scalars = self.call.launch.scalars
        known = {n: _number(float(scalars[n]), Type.F64) for n in scalars_behind(node, self.call)}
        try:
            return _in_c(ast.parse(node.name, mode="eval").body, {**known, **variables})
        except (SyntaxError, ValueError):
            return None

    def _size(self, array: ir.Array) -> int:
        return math.prod(self.call.launch.shape(array))

    def _value(self, node: LaunchValue) -> str:
        if self.floats.keys() & scalars_behind(node, self.call):
            return f"({TYPES[passed_type(node.type)]}){self._formula(node, self.floats)}"
        return _number(self.call.launch.value(node), passed_type(node.type))

    def launcher_lines(self) -> Iterator[str]:
        code, written, pointers = self.code, self.call.written, self.pointers
        notes = [
            "Runs the kernel and waits for it. If it fails, it says why and gives an error code.",
            "The kernel leaves out the checks that this launch makes needless, so the shapes and",
            "integers are fixed. An array is device memory in C order, with its size in elements.",
        ]
        parameters = []
        for array, name in pointers.items():
            notes.append(f"    {name}: {array.type} {self.call.launch.shape(array)}")
            const = "const " * (array.name not in written)
            parameters.append(f"{const}{_held(array)}* {name}, size_t {self.sizes[array]}")
        parameters += [f"double {name}" for name in self.floats.values()]
        yield f"{comment(notes)}inline cudaError_t {self.launcher}("
        yield "    " + ",\n    ".join(parameters) + "\n) {"
        for array, name in pointers.items():
            size = self._size(array)
            rule = f"{name} must have {size} elements, and start at a multiple of {ALIGNMENT} bytes"
            yield f"    if (!fits({name}, {self.sizes[array]}, {size}))"
            yield f"        return refuse({_string(rule)});"
        for pair in combinations(code.arrays, 2):
            if any(array.name in written for array in pair):
                spans = (f"{pointers[a]}, {self._size(a) * a.type.size}" for a in pair)
                rule = "{} and {} must not overlap".format(*map(pointers.get, pair))
                yield f"    if (!apart({', '.join(spans)})) return refuse({_string(rule)});"
        arguments = [*pointers.values(), *map(self._value, code.values)]
        if code.sites:
            arguments.append("record")
            yield "    Fault *record, seen;"
            yield "    cudaError_t status = cudaMalloc(&record, sizeof(Fault));"
            yield "    if (status != cudaSuccess) return status;"
            yield "    cudaMemset(record, 0, sizeof(Fault));"
        sizes = f"dim3{self.packed.launched}, dim3{code.block}"
        yield f"    {code.function}<<<{sizes}>>>("
        yield "        " + ",\n        ".join(arguments) + ");"
        yield f"    {'cudaError_t ' * (not code.sites)}status = cudaGetLastError();"
        if code.sites:
            yield from (f"    {line}" for line in self._fault_lines())
        else:
            yield "    return status == cudaSuccess ? cudaDeviceSynchronize() : status;"
        yield "}\n"

    def _fault_lines(self) -> Iterator[str]:
        texts = [fault_text(site, self.call) for site in self.code.sites]
        yield "if (status == cudaSuccess)"
        yield "    status = cudaMemcpy(&seen, record, sizeof(Fault), cudaMemcpyDeviceToHost);"
        yield "cudaFree(record);"
        yield "if (status != cudaSuccess || !seen.site) return status;"
        yield "const char* const messages[] = {"
        yield from (f"    {_string(text.message)}," for text in texts)
        yield "};"
        yield f"const int ranks[] = {{{', '.join(str(text.rank) for text in texts)}}};"
        yield 'fprintf(stderr, "%s", messages[seen.site - 1]);'
        yield "for (int axis = 0; axis < ranks[seen.site - 1]; axis++)"
        yield '    fprintf(stderr, axis ? ", %lld" : ". It is %lld", (long long)seen.index[axis]);'
        yield 'fprintf(stderr, "\\n");'
        yield "return cudaErrorAssert;"

    def test_lines(self) -> Iterator[str]:
        exported, setup = self.exported, self.exported.setup
        free = leaves.within(setup.candidate.unordered, setup.storage)
        unordered = {setup.storage[name] for name in free}
        allowed, needless = allowances(exported, unordered), exported.needless(_JUNK)
        data: list[str] = []

        def carried(name: str, array: NDArray[Any]) -> str:
            """In a namespace and with a suffix, its name can meet no other."""
            text = base64.b64encode(array.tobytes()).decode()
            lines = "".join(f'"{text[at : at + _LINE]}",\n' for at in range(0, len(text), _LINE))
            data.append(f"const char* const {name}[] = {{\n{lines}nullptr}};")
            return f"carried::{name}"

        steps, arguments, checks, compared = [], [], [], []
        for array, name in self.pointers.items():
            size, key, pointer = self._size(array), array.name, f"{name}_array"
            start = (
                "nullptr" if key in needless else carried(f"{name}_before", setup.originals[key])
            )
            steps.append(f"auto* {pointer} = on_device<{_held(array)}>({size}, {start});")
            arguments.append(f"{pointer}, {size}")
            if allowance := allowed.get(key):
                expected = carried(f"{name}_after", exported.results[key])
                limits = _limits(allowance, key in unordered)
                checks.append(
                    f"ok &= matches({_string(key)}, {pointer}, {size}, {expected}, {limits});"
                )
                compared.append(key)
            elif key in allowed:
                checks.append(_say(f"{key} is not compared, because rounding decides its values."))
        arguments += [_number(self.call.launch.scalars[name], Type.F64) for name in self.floats]
        steps += [f"require({self.launcher}({', '.join(arguments)}));", "bool ok = true;", *checks]
        steps += [f"cudaFree({name}_array);" for name in self.pointers.values()]
        if any(
            each.variable or each.op == "exch" for each in atomics(self.call.plan.variant.kernel)
        ):
            steps.append(f"if (!ok) {_say(_ORDER_NOTE)}")
        passed = f"PASSED: {', '.join(compared)}" if compared else "RAN, with nothing to compare"
        steps += [f'puts(ok ? {_string(passed)} : "FAILED");', "return !ok;"]
        yield comment(["The arguments, and the results that Kernel Playground computed."]).rstrip()
        yield from ("namespace carried {", *data, "}\n", "int main() {")
        yield from (f"    {step}" for step in steps)
        yield "}"


def _in_c(formula: ast.expr, variables: Mapping[str, str]) -> str:
    """In doubles, as Python works it out. It raises `ValueError` for what C lacks."""
    if (name := ast.unparse(formula)) in variables:
        return f"({text})" if (text := variables[name]).startswith("-") else text
    match formula:
        case ast.Constant(int() | float() as value):
            return _number(float(value), Type.F64)
        case ast.UnaryOp(ast.USub(), operand):
            return f"(-{_in_c(operand, variables)})"
        case ast.BinOp(left, ast.Pow(), right):
            return f"pow({_in_c(left, variables)}, {_in_c(right, variables)})"
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return f"({_in_c(left, variables)} {_OPERATORS[type(op)]} {_in_c(right, variables)})"
        case ast.Call(ast.Name(op), operands) if op in _FUNCTIONS:
            return f"({_FUNCTIONS[op]}({', '.join(_in_c(each, variables) for each in operands)}))"
    raise ValueError(name)


def _held(array: ir.Array) -> str:
    return TYPES[element_type(array)]


def _limits(allowance: Allowance, any_order: bool) -> str:
    rtol, atol, jumps, largest = allowance
    return f"Allowance{{{rtol:.2g}, {atol:.2g}, {jumps}, {largest:.2g}, {str(any_order).lower()}}}"


def _number(value: Number, type: Type) -> str:
    """The kernel's own spelling of NaN and the infinities is not one that the host has."""
    if math.isfinite(value):
        return literal(type.convert(value), type).text
    return "NAN" if math.isnan(value) else f"{'-' * (value < 0)}INFINITY"


def _string(text: str) -> str:
    """A question mark could start a trigraph."""
    data = text.encode(errors="replace")
    parts = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(parts)}"'


def _say(text: str) -> str:
    return f"puts({_string(text)});"
