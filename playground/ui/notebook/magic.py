"""The `%%kernel` magic: one run of a cell (define, run, write back, show), and its registration."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import IPython
import numpy as np
from IPython.core.magic import no_var_expand

from playground.compiler.diagnostics import CompileError, DeviceError, KernelError, suggestion
from playground.devices import background, host_memory, registry
from playground.devices.protocol import IN_BROWSER
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.kernel import Kernel, adopted, kernel
from playground.teaching import catalogue
from playground.tools.comparison.candidates import Candidate, MissingOutputs
from playground.tools.comparison.copies import is_array_object
from playground.tools.comparison.experiment import Experiment, ExperimentOutcome, run_comparison
from playground.tools.comparison.report import Report, printed_text, whole_lines
from playground.tools.comparison.result import report_of, revise
from playground.ui.notebook import exercises, programs, pyodide_kernel, write_back
from playground.ui.notebook.binding import ArgumentBinding, CreatedArrays, bind
from playground.ui.notebook.cell import Cell, keep_preamble
from playground.ui.notebook.evaluation import execute, kernel_definition, present, uncalled_helpers
from playground.ui.notebook.flags import exercise_name, expects_error, flag_table
from playground.ui.notebook.history import History
from playground.ui.notebook.lab_messages import LabMessages
from playground.ui.notebook.request import CellRequest
from playground.ui.notebook.scope import Rollback, Scope
from playground.ui.notebook.wgsl_cells import WgslCell, define_shader
from playground.ui.notebook.write_back import WriteBackLog
from playground.ui.views.widget import outputs
from playground.ui.views.widget.lifetime import RESULT_MEMORY
from playground.ui.views.widget.outputs import NotebookOutput, Output, TerminalOutput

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

With --lang cuda the cell is CUDA C, and its last __global__ function is the kernel. A pointer
sees its array flat. With --lang wgsl it is a compute shader, and its bindings are the parameters.

A flag's value is Python text that runs up to the next flag. Quotes around it are optional::

{flag_table()}
"""


class KernelMagic:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._scope = Scope(shell)
        self._created = CreatedArrays()
        self._write_backs = WriteBackLog()
        self._history = History()
        self.on_error: Callable[[Exception, Cell], None] = lambda error, cell: None

    def run(self, line: str, body: str) -> None:
        cell = Cell.from_magic(line, body)
        try:
            with background.warm_up_paused():
                host_memory.freeing_on_failure(lambda: self._run_or_roll_back(cell))
        except KeyboardInterrupt as interrupt:
            present(interrupt, "the cell was stopped", None, "")
            raise
        except Exception as error:
            self.on_error(error, cell)
            exercises.report_error(cell.flags, error)
            # Anything else is a fault of ours, which no flag should hide.
            if not (hasattr(error, "_render_traceback_") and expects_error(cell.flags)):
                raise
            print("\n".join(error._render_traceback_()))
        else:
            if expects_error(cell.flags):
                _warn("--expect-error is given, but the cell raised no error.")

    def _run_or_roll_back(self, cell: Cell) -> None:
        rollback = Rollback(cell, self._scope)
        try:
            succeeded = self._run(cell)
        except BaseException:
            rollback.restore()
            raise
        noun = "kernel" if cell.language == "cuda" else "def"
        if not succeeded:
            for name in rollback.restore():
                why = "because the cell failed"
                _warn(f"{name} keeps its earlier value, {why}. Rename the {noun}.")
        for name, value in rollback.replaced().items():
            if is_array_object(value):
                _warn(f"The {noun} {name} replaces the array of that name.")

    def _run(self, cell: Cell) -> bool:
        """Whether the kernel ran, if it was to, and did not fail."""
        if exercise_name(cell.flags) is not None and cell.language == "wgsl":
            exercises.task_for(CellRequest.parse(cell.flags))  # refuses it
        request, defined, notes = self._define(cell)
        if "--exercise" in request.flags and isinstance(defined, Kernel):
            return self._grade(request, defined)
        name = defined.__name__
        try:
            if "--define" in request.flags:
                return True
            binding = bind(
                defined,
                request.flags.get("--args"),
                request.expressions.get("--ref"),
                "--partial" in request.flags,
                self._scope,
                self._created,
            )
            notes += tuple(
                f"{each} has its values back, which a failed run of this kernel had overwritten."
                for each in self._write_backs.restore_inputs(defined, binding.values)
            )
            # A copy, or `last` would close a cycle that keeps large arrays alive after a rerun.
            launched = copy.copy(defined)
            reference = request.reference(launched, binding, self._scope)
        finally:
            # Only now, because the flags may use a variable or function that had this name.
            self._scope.variables[name] = defined
        if binding.missing:
            self._report_missing(defined, binding.missing)
            if cell.language == "cuda":
                from playground.ui.notebook.cuda_cells import advice_on_missing

                for advice in advice_on_missing(cell, defined, binding):
                    print(f"  {advice}")
            return False

        options = request.options(binding.values, binding.like_reference, self._scope)
        if not self._in_notebook:
            notes += (outputs.NO_PAGE,) * bool(options.in_page)
            options = replace(options, in_page=False)
        candidate = Candidate(
            launched,
            binding.values,
            created=frozenset(binding.like_reference),
            unordered=request.listed("--unordered"),
            benign=request.listed("--benign"),
        )
        experiment = Experiment((candidate,), reference, options, binding.origins, notes)
        if isinstance(launched, Kernel):
            cell_text = WgslCell(launched, request, binding.variables, self._scope)
            experiment = replace(experiment, wgsl_cell=cell_text)
        RESULT_MEMORY.watch(defined)
        with self._write_backs.undone(experiment) as experiment:
            return self._compare(cell, defined, experiment, binding)

    def _compare(
        self, cell: Cell, defined: BaseKernel, experiment: Experiment, binding: ArgumentBinding
    ) -> bool:
        # A warning about these would have to stand above the widget.
        warns = bool(self._replaced_kernels(binding))

        def on_run(report: Report) -> None:
            if not warns and write_back.is_worth_showing(
                report, self._history.unchanged(cell.source, report)
            ):
                output.show(report)

        with closing(self._output()) as output:
            try:
                outcome = run_comparison(experiment, on_run)
            except MissingOutputs as missing:
                self._report_missing(defined, [binding.variables[each] for each in missing.names])
                return False
            except CompileError as error:
                self._scope.variables[defined.__name__] = Kernel.failed(defined.__name__, error)
                raise
            print(whole_lines(printed_text(outcome.report.runs) or ""), end="", flush=True)
            whole = bool(experiment.options.check)
            errors = [run.error for run in outcome.report.runs if run.error is not None]
            if len(errors) < len(outcome.report.runs):
                outcome = self._conclude(cell, defined, experiment, outcome, binding, output)
            else:
                defined.last = outcome.comparison()
        if whole and (stopped := outcome.unfinished_check()):
            errors.append(stopped)
        if errors:
            # An endless loop may have had the GPU reset, and then cpu's error names the cause.
            raise min(errors, key=lambda error: isinstance(error, DeviceError))
        return not any(run.verdict in ("fail", "differ") for run in outcome.report.runs)

    def _grade(self, request: CellRequest, defined: Kernel) -> bool:
        name = defined.__name__
        self._scope.variables[name] = defined
        task = exercises.task_for(request)
        self._scope.variables[name] = defined = exercises.launched_as(task, defined)
        if "--define" in request.flags:
            return True
        try:
            grade = exercises.graded(task, copy.copy(defined), request)
        except CompileError as error:
            self._scope.variables[name] = Kernel.failed(name, error)
            raise
        if (comparison := grade.comparison()) is not None:
            RESULT_MEMORY.watch(defined)
            defined.last, report = comparison, report_of(comparison)
            print(whole_lines(printed_text(report.runs) or ""), end="", flush=True)
            with closing(self._output()) as output:
                output.show(report)
                output.finish(report)
        return grade.ok

    def _define(self, cell: Cell) -> tuple[CellRequest, BaseKernel, tuple[str, ...]]:
        if cell.language == "wgsl":
            return define_shader(cell, self._scope)
        if cell.language == "cuda":
            # The C front end is loaded only by a notebook that uses it.
            from playground.ui.notebook.cuda_cells import define_kernel

            return define_kernel(cell, self._scope)
        name = cell.kernel_name
        try:
            cell.check_size()
            request = CellRequest.parse(cell.flags)
            module = cell.parse()
            node = kernel_definition(cell, module)
            name = node.name
            function = adopted(execute(module, node, cell.source, self._scope))
            defined = function if isinstance(function, Kernel) else kernel(function)
            defined = request.configure(defined, self._scope)
        except Exception as error:
            # The kernel of an earlier run must not go on answering to this name.
            if name is not None:
                failure = error if isinstance(error, KernelError) else _undefined(name, error)
                self._scope.variables[name] = Kernel.failed(name, failure)
            raise
        notes = tuple(uncalled_helpers(module, node, request.names))
        replaced = self._scope.holds_data(name) and callable(self._scope.variables[name])
        if replaced and name in request.names:
            notes += (
                f"The kernel replaces the function {name}, which the flags use, so they will not "
                "find it when the cell runs again. Rename one of the two.",
            )
        for note in notes:
            _warn(note)
        return request, defined, notes

    def _conclude(
        self,
        cell: Cell,
        defined: BaseKernel,
        experiment: Experiment,
        outcome: ExperimentOutcome,
        binding: ArgumentBinding,
        output: Output,
    ) -> ExperimentOutcome:
        """Shows the results, settles and checks them, and only then writes any back."""
        whole = bool(experiment.options.check)
        for variable in self._replaced_kernels(binding):
            _warn(f"The new array {variable} replaces the kernel of that name.")
        if any(run.provisional for run in outcome.report.runs):
            output.show(outcome.report)
        outcome = outcome.settled()
        output.show(write_back.with_delivery_notes(outcome).report)
        try:
            outcome = outcome.checked(whole, output.progress if whole else None).with_late_run()
        except BaseException:
            outcome = write_back.with_stopped_checks(outcome)
            raise
        finally:
            outcome = write_back.with_delivery_notes(outcome)
            self._deliver(experiment, outcome, binding)
            report = replace(outcome.report, versions=self._history.record(cell.source, outcome))
            defined.last = last = replace(outcome, report=report).comparison()
            output.finish(report, lambda rechecked: revise(last, self._history.revise(rechecked)))
        return outcome

    def _deliver(
        self, experiment: Experiment, outcome: ExperimentOutcome, binding: ArgumentBinding
    ) -> None:
        (setup,), failed = outcome.setups, write_back.delivered_run(outcome).verdict == "fail"
        for name, values in write_back.delivered(outcome).items():
            setup.call.write_back(name, values)
            if name not in binding.variables:
                self._write_backs.remember(experiment, setup, name, values, failed)
        for parameter, variable in binding.variables.items():
            array = setup.values[parameter]
            assert isinstance(array, np.ndarray)
            self._scope.variables[variable] = array
            self._created.remember(variable, array, setup.candidate.subject.__name__)

    def _replaced_kernels(self, binding: ArgumentBinding) -> list[str]:
        held = ((name, self._scope.variables.get(name)) for name in binding.variables.values())
        return [name for name, value in held if isinstance(value, BaseKernel)]

    @property
    def _in_notebook(self) -> bool:
        return getattr(self._shell, "kernel", None) is not None

    def _output(self) -> Output:
        if not self._in_notebook:
            return TerminalOutput()
        message = self._shell.get_parent() if hasattr(self._shell, "get_parent") else None
        metadata = (message or {}).get("metadata", {})
        return NotebookOutput(metadata.get("cellId") or metadata.get("colab", {}).get("cell_id"))

    def _report_missing(self, defined: BaseKernel, names: Sequence[str]) -> None:
        have = "has" if len(names) == 1 else "have"
        print(f"Defined {defined.__name__} but did not run it: {', '.join(names)} {have} no value.")
        known = [name for name in self._scope.variables if self._scope.defines(name)]
        for name in names:
            if close := suggestion(name, set(known) - {defined.__name__}):
                print(f"  {name}: {close}")
        print(
            "  Set variables of these names, or use --args. With --ref, outputs are made for you."
        )


def _undefined(name: str, error: Exception) -> CompileError:
    return CompileError(
        f"{name} is not defined, because its cell raised {type(error).__name__}: {error}",
        hint="Mend that cell and run it again.",
    )


def _warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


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
    program_magic = programs.register(ipython)
    ipython.input_transformers_cleanup.insert(0, keep_preamble)
    if IN_BROWSER and getattr(ipython, "kernel", None):
        pyodide_kernel.adapt(ipython.kernel)
    # Editor help needs IPython's API for completion matchers, and Colab pins IPython 7.
    if IPython.version_info[:2] >= (8, 6):
        _assist(ipython, magic, program_magic)
    # A graded notebook only defines its kernels, and has a limit on its memory.
    if not catalogue.is_marking():
        in_notebook = getattr(ipython, "kernel", None) is not None
        registry.warm_up(*[outputs.load_widgets] * in_notebook)


def _assist(ipython: Any, magic: KernelMagic, program_magic: programs.ProgramMagic) -> None:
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
    program_magic.on_problem = messages.note_problem
    outputs.WATCHERS.append(messages.note_report)
