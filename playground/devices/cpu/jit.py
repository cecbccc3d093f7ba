"""Compiles a generated function: Numba lowers it to LLVM IR, and LLVM makes object code of that.

Numba's own JIT engine and LLVM context last as long as the process, and free nothing. Here each
compilation has a context of its own, and each loaded object an engine that can unload it.
This is the one place that uses Numba's private interface to its compiler.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding
from numba import types
from numba.core import config
from numba.core.codegen import CPUCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder, Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_SKIPPED_PASSES = {
    *("InlineClosureLikes", "RewriteSemanticConstants", "DeadBranchPrune", "GenericRewrites"),
    *("InlineInlinables", "FindLiterallyCalls", "LiteralUnroll", "ReconstructSSA"),
    *("LiteralPropagationSubPipelinePass", "InlineOverloads", "NopythonRewrites"),
}


class _Pipeline(CompilerBase):  # type: ignore[misc]
    """Numba's own passes, less those that search for Python that generated code never has."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            entry for entry in passes.passes if entry[0].__name__ not in _SKIPPED_PASSES
        ]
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


@cache
def processor() -> tuple[str, str, str]:
    """LLVM's triple, CPU name and features. The call also registers the C library with LLVM."""
    with global_compiler_lock:
        triple, name, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, name, features


def _new_machine() -> Any:
    triple, name, features = processor()
    target = binding.Target.from_triple(triple)
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, int(config.OPT), relocation, jit=True)


_machine = cache(_new_machine)


def _run_passes(module: Any) -> None:
    options = binding.create_pipeline_tuning_options(int(config.OPT))
    options.loop_vectorization, options.slp_vectorization = True, False
    builder = binding.create_pass_builder(_machine(), options)
    passes = builder.getModulePassManager()
    passes.run(module, builder)
    # A pass manager's own `close` frees nothing: its base classes are in the wrong order.
    binding.newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()


def _run_legacy_passes(module: Any) -> None:
    """For llvmlite 0.44, which Colab pins. Its new pass manager crashes if Mesa's OpenGL driver
    was loaded first, since the dynamic linker then binds some passes to Mesa's copy of LLVM."""
    from numba.core.llvm_bindings import create_pass_manager_builder

    builder = create_pass_manager_builder(int(config.OPT), loop_vectorize=True)
    with builder, binding.create_module_pass_manager() as passes:
        passes.add_target_library_info(processor()[0])
        _machine().add_analysis_passes(passes)
        builder.populate(passes)
        passes.run(module)


def emit(modules: Sequence[str], *, assembly: bool = False) -> Any:
    """Links and optimises modules of LLVM IR. Gives their object code, or else their assembly."""
    with binding.create_context() as context, binding.parse_assembly(modules[0], context) as module:
        for text in modules[1:]:
            module.link_in(binding.parse_assembly(text, context))
        module.verify()
        (_run_passes if binding.llvm_version_info >= (16,) else _run_legacy_passes)(module)
        return _machine().emit_assembly(module) if assembly else _machine().emit_object(module)


def load(code: bytes) -> Any:
    """An engine that holds the code, and unloads it when it is dropped."""
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _new_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
