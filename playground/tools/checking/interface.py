"""`pg.check`."""

from __future__ import annotations

from typing import Any

import numpy as np

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.runtime.kernel import Kernel, adopted
from playground.runtime.layout import packed
from playground.runtime.shaders.shader import Shader, cannot
from playground.tools.checking.checkup import run_check
from playground.tools.checking.trace import Trace


def check(
    kernel: Kernel,
    /,
    *args: object,
    grid: Any = None,
    block: Any = None,
    over: Any = None,
    **kwargs: object,
) -> Trace:
    """Run a kernel in the simulator, and find its races and other mistakes. No argument is changed.

    `grid`, `block` and `over` configure the launch. Other keywords go to the kernel.
    """
    if hasattr(kernel := adopted(kernel), "kernels"):
        hint = "Check one of the kernels behind it: op.kernels lists them."
        raise LaunchError("pg.check takes a kernel, and this is an op", hint=hint)
    if isinstance(kernel, Shader):
        raise cannot("check", kernel.definition.span)
    if not isinstance(kernel, Kernel):
        raise LaunchError(
            f"pg.check needs a kernel first, not a {type(kernel).__name__}",
            hint="Make one with @pg.kernel or %%kernel, and call pg.check(kernel, x, y).",
        )
    for name, setting in {"grid": grid, "block": block, "over": over}.items():
        kernel = kernel if setting is None else getattr(kernel, name)(setting)
    try:
        values = kernel.bind_arguments(args, kwargs)
        call = kernel.prepare(values)
        # Copies, so that the trace can run again whatever becomes of the arguments.
        originals = {name: packed(np.asarray(array)).copy() for name, array in call.arrays.items()}
        checkup, outputs = run_check(call, originals)
    except KernelError as error:
        raise error.with_traceback(None) from None
    print(checkup.printed, end="")
    if stopped := checkup.stopped:
        earlier = [f"Before that, it found this.\n{finding}" for finding in checkup.errors[:1]]
        raise type(stopped)(stopped.message, stopped.span, "\n".join([stopped.hint, *earlier]))
    storage = {name: call.aliases.get(name, name) for name in values}
    return Trace(checkup, {name: outputs[key] for name, key in storage.items() if key in outputs})
