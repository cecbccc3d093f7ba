"""Registers the magic with IPython, with its completion, help and underlines."""

from __future__ import annotations

from typing import Any

import IPython
from IPython.core.magic import no_var_expand

from playground.devices import registry
from playground.teaching import catalogue
from playground.ui.notebook.cell import keep_preamble
from playground.ui.notebook.flags import flag_table
from playground.ui.notebook.lab_messages import LabMessages
from playground.ui.notebook.magic import KernelMagic
from playground.ui.notebook.scope import Scope
from playground.ui.views.widget import outputs

_HELP = f"""Compile a kernel, run it on each back end, and show how the results compare.

Usage::

    %%kernel --ref "1 / (1 + np.exp(-x))"
    def sigmoid(x, y):
        i, j = index()
        y[i, j] = 1 / (1 + exp(-x[i, j]))

The last def in the cell is the kernel and earlier ones are its helpers. Other statements run
first. Names such as index, exp, shared and f32 need no import.

Each parameter takes its value from --args, else from the notebook variable of the same name, else
from its default; a Comptime parameter prefers its default. An output with no value is created like
the reference. Afterwards the result is in y, the kernel in sigmoid and the comparison in
sigmoid.last.

With --lang wgsl the cell is a WGSL compute shader, and its bindings are the parameters.

A flag's value is Python text that runs up to the next flag. Quotes around it are optional::

{flag_table()}
"""


def load(ipython: Any) -> None:
    """Loading twice, as `%reload_ext` does, leaves one magic that remembers what it created."""
    registered = ipython.magics_manager.magics["cell"].get("kernel")
    if isinstance(getattr(registered, "magic", None), KernelMagic):
        return
    magic = KernelMagic(ipython)

    def kernel(line: str, cell: str) -> None:
        magic.run(line, cell)

    kernel.__doc__ = _HELP
    kernel.__dict__["magic"] = magic
    ipython.register_magic_function(no_var_expand(kernel), "cell", "kernel")
    ipython.input_transformers_cleanup.insert(0, keep_preamble)
    # Editor help needs IPython's API for completion matchers, and Colab pins IPython 7.
    if IPython.version_info[:2] >= (8, 6):
        _assist(ipython, magic)
    # A graded notebook only defines its kernels, and has a limit on its memory.
    if not catalogue.is_marking():
        in_notebook = getattr(ipython, "kernel", None) is not None
        registry.warm_up(*[outputs.load_widgets] * in_notebook)


def _assist(ipython: Any, magic: KernelMagic) -> None:
    from playground.ui.notebook.assistance import Assistant, with_help

    assistant = Assistant(Scope(ipython))
    ipython.Completer.custom_matchers.append(assistant.complete)
    if getattr(ipython, "kernel", None) is None or not hasattr(ipython, "get_parent"):
        return
    ipython.kernel.do_inspect = with_help(assistant, ipython.kernel.do_inspect)
    messages = LabMessages(ipython)
    ipython.events.register("pre_run_cell", messages.cell_started)
    ipython.events.register("post_run_cell", messages.cell_ended)
    magic.on_error = messages.note_error
    outputs.WATCHERS.append(messages.note_report)
