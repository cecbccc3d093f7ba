"""The run on the page's GPU, which joins a report after its cell has ended.

It is judged like the other runs, but is never their baseline, and nothing is written back from it.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

from playground.compiler.diagnostics import CompileError, DeviceError, KernelError, LaunchError
from playground.devices import registry
from playground.devices.page import NoWebGpu, PageDevice
from playground.tools.comparison import running
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.checks import with_findings
from playground.tools.comparison.judge import RoundingJudge, notes_on_run
from playground.tools.comparison.report import ArrayHolder, Report, RunReport
from playground.tools.comparison.rounding import is_identical
from playground.tools.comparison.running import Baseline, Options
from playground.tools.comparison.verdict import notes_on_output

MOST_BY_DEFAULT = 16 << 20  # bytes of arrays, which cross the network
_TOO_LARGE = (
    f"{registry.PAGE} is left out, because the arrays have over {MOST_BY_DEFAULT >> 20} MiB. "
    f"To send them to this page's GPU, name it: --on {registry.PAGE}."
)
_SLOW_REFERENCE = 0.1  # seconds
_LONGEST_PRINTOUT = 300  # characters, in a note


class LateResult(NamedTuple):
    run: RunReport | None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class LateRun(ArrayHolder):
    """Later cells may change any variable before it runs, so it depends on none."""

    setup: Setup | None  # None if its arrays are too large to send unasked
    baseline: Baseline | None
    options: Options

    def run(self, device: PageDevice) -> LateResult:
        result = None
        try:
            with device.in_use():
                result = self._judged(device)
        except KernelError as error:
            if not (result and result.run and result.run.error):  # that would be the cause
                return self.stopped_by(error)
        except Exception as error:
            # Fault records and print logs are decoded on trust, and a page can send any bytes.
            hint = f"Reading it raised {error!r:.200}. Run the cell again."
            return self.stopped_by(DeviceError("the page's result makes no sense", hint=hint))
        assert result is not None
        if result.run and result.run.error and self._excuses(result.run.error):
            return self.stopped_by(result.run.error)
        return result

    def stopped_by(self, error: KernelError) -> LateResult:
        """For an error that need not be the kernel's fault."""
        if self.setup and self.options.in_page:
            return LateResult(running.failed(running.unstarted(self.setup, registry.PAGE), error))
        notes = f"{registry.PAGE} is left out: {error.message}."
        return LateResult(None, () if isinstance(error, NoWebGpu) else (notes,))

    def _excuses(self, error: KernelError) -> bool:
        """A run that nobody asked for does not fail a kernel for what the page cannot do."""
        return not self.options.in_page and isinstance(error, LaunchError | CompileError)

    def _judged(self, device: PageDevice) -> LateResult:
        setup, first, partial = self.setup, self.baseline, self.options.partial
        if setup is None:
            return LateResult(None, (_TOO_LARGE,))
        run = running.run_candidate(setup, device.name, self.options, first)
        run = RoundingJudge(partial).settled(setup, run, first)
        notes = [*run.beyond_portable, *run.notes]
        if run.kernel and (note := device.clock_note()):
            notes.append(note)
        for name, output in run.outputs.items():
            notes += notes_on_output(name, output, partial)
        notes += notes_on_run(setup, run, first.run if first else None)
        return LateResult(run, tuple(notes))


def plan_late_run(setup: Setup, report: Report, options: Options) -> LateRun | None:
    """Call it before anything is written back."""
    finished = [run for run in report.runs if run.error is None]
    subject = setup.candidate.subject
    is_pinned = subject.settings.backend and len(subject.backends) > 1
    by_default = options.in_page is None and not is_pinned and registry.wants_page()
    if not finished or not (options.in_page or by_default):
        return None
    if by_default and setup.nbytes > MOST_BY_DEFAULT:
        return LateRun(None, None, options)
    # The reference and the call read the user's own arrays and globals, which later cells change.
    wide = setup.widened() if _is_worth_widening(report, options) else ({}, False)
    call = copy.copy(setup.call)
    call.arrays = setup.originals
    setup = replace(setup, call=call, widened=lambda: wide)
    return LateRun(setup, Baseline(setup, finished[0]), options)


def _is_worth_widening(report: Report, options: Options) -> bool:
    """No cell waits for a slow reference in float64 that none of its own runs has needed."""
    if options.rtol is not None or options.atol is not None:
        return False
    outputs = (output for run in report.runs for output in run.outputs.values())
    is_known = any(each.expected is not None and not is_identical(each) for each in outputs)
    time = report.reference_time
    return is_known or time is None or time.median < _SLOW_REFERENCE


def joined(report: Report, result: LateResult) -> Report:
    """The report with the result of its late run. Its check may have gone further meanwhile."""
    runs, notes = report.runs, [*report.notes, *result.notes]
    if run := result.run:
        if run.printed is not None and all(run.printed != each.printed for each in runs):
            text = run.printed[:_LONGEST_PRINTOUT] + "…" * (len(run.printed) > _LONGEST_PRINTOUT)
            notes.append(f"{run.label} printed something else: {text!r}")
        runs += (with_findings(run, report.checks[0]),)
    return replace(report, runs=runs, notes=tuple(dict.fromkeys(notes)), late=None)
