"""Optimises LLVM IR into object code, and loads that so that it can be unloaded again.

Numba's own JIT engine and LLVM context last as long as the process, and free nothing. Here each
compilation has a context of its own, and each loaded object an engine of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from llvmlite import binding
from numba.core import config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target


@cache
def processor() -> tuple[str, str, str]:
    """The triple, name and features. Numba also gives LLVM the C library's functions here."""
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


@contextmanager
def _optimised(modules: Sequence[str]) -> Iterator[Any]:
    with binding.create_context() as context, binding.parse_assembly(modules[0], context) as module:
        for text in modules[1:]:
            module.link_in(binding.parse_assembly(text, context))
        module.verify()
        (_run_passes if binding.llvm_version_info >= (16,) else _run_legacy_passes)(module)
        yield module


def object_code(modules: Sequence[str]) -> bytes:
    with _optimised(modules) as module:
        return bytes(_machine().emit_object(module))


def assembly(modules: Sequence[str]) -> str:
    with _optimised(modules) as module:
        return str(_machine().emit_assembly(module))


def load(code: bytes) -> Any:
    """An engine that holds the code, and unloads it when it is dropped."""
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _new_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
