"""Settles the verdicts that closeness alone cannot, with the measurements that each one needs.

Notes on the ways in which a verdict can mislead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.devices import host_memory
from playground.runtime.launchable import Arrays, BaseTrial
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.float64_analysis import Float64Analysis
from playground.tools.comparison.matching import narrowest, position
from playground.tools.comparison.perturbation import diagnose_by_perturbation
from playground.tools.comparison.report import OutputReport, RunReport
from playground.tools.comparison.reruns import Reruns
from playground.tools.comparison.rounding import Diagnosis, Standard, distance
from playground.tools.comparison.running import (
    Baseline,
    are_alike,
    counterparts,
    held_expected,
    needs_measuring,
)
from playground.tools.comparison.verdict import decide


class RoundingJudge:
    """It keeps each setup's measurements, so that a second back end costs no more."""

    def __init__(self, partial: bool) -> None:
        self._partial = partial
        self._reruns: dict[Setup, Reruns | None] = {}
        self._inquiries: dict[tuple[Setup, str], Float64Analysis] = {}

    def settled(self, setup: Setup, run: RunReport, baseline: Baseline | None) -> RunReport:
        """The final verdict on a run that `run_candidate` gave with this baseline."""
        if not run.provisional:
            return run
        baseline = None if setup.expected else baseline
        if setup not in self._reruns:
            differs = any(output.mismatched is not None for output in run.outputs.values())
            host_memory.require(
                (9 if differs else 5) * setup.nbytes, "judge the results in float64"
            )
        trial = cache(partial(setup.call.trial, run.backend))
        outputs = dict(run.outputs)
        with np.errstate(all="ignore"):
            for name, output in run.outputs.items():
                if needs_measuring(setup, output, baseline):
                    outputs[name] = self._ruled(setup, name, run, baseline, trial)
        against = baseline.run.label if baseline else "the reference"
        verdict, reason = decide(outputs, against, bool(setup.expected), self._partial)
        return replace(run, verdict=verdict, reason=reason, outputs=outputs, provisional=False)

    def forget(self, setup: Setup) -> None:
        self._reruns.pop(setup, None)
        self._inquiries = {
            key: each for key, each in self._inquiries.items() if key[0] is not setup
        }

    def _ruled(
        self,
        setup: Setup,
        name: str,
        run: RunReport,
        baseline: Baseline | None,
        trial: Callable[[], BaseTrial],
    ) -> OutputReport:
        output, key = run.outputs[name], setup.storage[name]
        standard = self._standard(setup, name, output, baseline)
        if reruns := self._reruns_of(setup, run.backend):
            with suppress(KernelError):
                if (setup, name) not in self._inquiries:
                    self._inquiries[setup, name] = Float64Analysis(reruns, key, standard)
                inquiry, precision = self._inquiries[setup, name], reruns.precision.dtype.name
                return _with_ruling(
                    output, standard, inquiry.diagnose(output), precision, inquiry.exact
                )

        def rerun(changes: Arrays) -> NDArray[Any]:
            try:
                trial().upload({**setup.originals, **changes})
                trial().run()
                result = trial().download()[0][key]
            except Exception:  # the user's function may refuse other inputs in any way
                return output.values
            return result if result.shape == output.values.shape else output.values

        dtypes = [output.values.dtype, *(array.dtype for array in setup.float_inputs.values())]
        ruling = diagnose_by_perturbation(setup, output, standard, rerun)
        return _with_ruling(output, standard, ruling, narrowest(dtypes).dtype.name, standard.exact)

    def _reruns_of(self, setup: Setup, backend: str) -> Reruns | None:
        if setup not in self._reruns:
            self._reruns[setup] = None
            if call := setup.call.ir_call:
                with suppress(KernelError):
                    reruns = Reruns(setup, call, backend)
                    self._reruns[setup] = reruns if reruns.wide else None
        return self._reruns[setup]

    def _standard(
        self, setup: Setup, name: str, output: OutputReport, baseline: Baseline | None
    ) -> Standard:
        expected = output.expected
        assert expected is not None
        if baseline is None:
            wide, exact = setup.widened()
            found = wide.get(name, expected)
            stayed = name in wide and (found.dtype.kind != "f" or found.itemsize == 8)
            return Standard(expected, found, exact and stayed)
        theirs = counterparts(setup, baseline.run)[name]
        reruns = self._reruns_of(baseline.setup, baseline.run.backend)
        if reruns is None or theirs not in baseline.setup.outputs:
            return Standard(expected, expected)
        found = reruns.wide[baseline.setup.storage[theirs]]
        return Standard(expected, found, reruns.is_exact, same_kernel=baseline.setup is setup)


def _with_ruling(
    output: OutputReport, standard: Standard, ruling: Diagnosis, precision: str, exact: bool
) -> OutputReport:
    if ruling.cause is None:
        return replace(output, mismatched=None)
    output = replace(output, cause=ruling.cause, precision=precision, exact=exact, mismatched=None)
    if ruling.wrong is None:
        return output
    mask = np.zeros(output.values.shape, bool)
    mask.reshape(-1)[ruling.wrong] = True
    worst = ruling.wrong[distance(output.values, standard.expected, ruling.wrong).argmax()]
    place = position(int(worst), mask.shape)
    return replace(output, mismatched=mask, worst=place, device_too=ruling.device_too)


def notes_on_run(setup: Setup, run: RunReport, first: RunReport | None) -> Iterator[str]:
    """`first` is the run that stands in for a missing reference."""
    label = setup.candidate.name
    if run.verdict == "agree" and first is not None and len(first.outputs) > len(run.outputs):
        for name in first.outputs:
            if name not in run.outputs:
                yield f"{name} is not compared, because {label} does not write it."
    if run.verdict not in ("pass", "agree"):
        return
    for name in sorted(setup.expected.keys() & setup.read_by_reference):
        before = setup.originals[setup.storage[name]]
        if before.any() and held_expected(setup, name) and are_alike(before, setup.expected[name]):
            yield (
                f"{name} held the expected values before the run, so a kernel that does nothing "
                "would pass too. Try it on other values."
            )
    for name in setup.storage:
        if name in setup.call.unbound:
            yield f"{label} never uses {name}."
