"""Has Numba type generated code and lower it to LLVM IR, and stops it there.

This is the one place that uses Numba's private interface to its compiler.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types
from numba.core.codegen import CPUCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder, Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_NEEDLESS = {
    *("InlineClosureLikes", "RewriteSemanticConstants", "DeadBranchPrune", "GenericRewrites"),
    *("InlineInlinables", "FindLiterallyCalls", "LiteralUnroll", "ReconstructSSA"),
    *("LiteralPropagationSubPipelinePass", "InlineOverloads", "NopythonRewrites"),
}


class _Pipeline(CompilerBase):  # type: ignore[misc]
    """Numba's own passes, less those that search for Python that generated code never has."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [entry for entry in passes.passes if entry[0].__name__ not in _NEEDLESS]
        passes.finalize()
        return [passes]


class _Modules(CPUCodeLibrary):  # type: ignore[misc]
    """Collects the text of the modules that Numba would compile and load."""

    def __init__(self, codegen: Any) -> None:
        super().__init__(codegen, "worker")
        self.texts: list[str] = []

    def add_ir_module(self, module: Any) -> None:
        self.texts.append(str(module))

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # generated code counts no references
            self.texts.append(library.get_llvm_str())


class Worker(NamedTuple):
    symbol: str
    modules: list[str]  # of LLVM IR


def worker(code: Callable[[int], None]) -> Worker:
    """Lowers the function that each worker thread calls with the address of its frame."""
    with global_compiler_lock:
        typing, target, flags = cpu_target.typing_context, cpu_target.target_context, Flags()
        cpu_target.options.parse_as_flags(flags, {"_nrt": False})
        flags.no_compile = flags.no_cpython_wrapper = True
        flags.no_cfunc_wrapper = flags.enable_pyobject = False
        library = _Modules(target.codegen())
        made = compile_extra(
            typing, target, code, (types.int64,), types.void, flags, {}, library, _Pipeline
        )
        return Worker(made.fndesc.llvm_cfunc_wrapper_name, list(dict.fromkeys(library.texts)))
