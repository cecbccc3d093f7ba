"""Settles the verdicts that a tolerance alone cannot, by measuring the rounding error."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir.types import dtype_kind
from playground.devices import host_memory
from playground.runtime.launchable import Arrays, BaseTrial
from playground.tools import leaves
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.error_estimates import Reruns
from playground.tools.comparison.float64_analysis import Float64Analysis
from playground.tools.comparison.matching import are_alike, narrowest, position, sizes_of
from playground.tools.comparison.perturbation import PerturbationAnalysis
from playground.tools.comparison.report import OutputReport, RunReport
from playground.tools.comparison.rounding import Diagnosis, Oracle, distance
from playground.tools.comparison.running import Baseline, counterparts, needs_measuring
from playground.tools.comparison.verdict import decide


class RoundingJudge:
    """It keeps each setup's measurements, so that a second back end costs no more."""

    def __init__(self, partial: bool) -> None:
        self._partial = partial
        self._reruns: dict[Setup, Reruns | None] = {}
        self._analyses: dict[Setup, dict[str, Float64Analysis]] = {}  # by output

    def settled(self, setup: Setup, run: RunReport, baseline: Baseline | None) -> RunReport:
        """The final verdict on a run that `run_candidate` gave with this baseline."""
        if not run.provisional:
            return run
        baseline = None if setup.expected else baseline
        if setup not in self._reruns:
            differs = any(output.mismatched is not None for output in run.outputs.values())
            copies = 9 if differs else 5
            host_memory.require(copies * setup.nbytes, "judge the results in float64")
        trial = cache(partial(setup.call.trial, run.backend))
        outputs = dict(run.outputs)
        with np.errstate(all="ignore"):
            for name, output in run.outputs.items():
                if needs_measuring(setup, output, baseline):
                    oracle = self._oracle(setup, name, output, baseline)
                    outputs[name] = self._diagnosed(oracle, name, run, trial)
        against = baseline.run.label if baseline else "the reference"
        verdict, reason = decide(outputs, against, bool(setup.expected), self._partial)
        return replace(run, verdict=verdict, reason=reason, outputs=outputs, provisional=False)

    def forget(self, setup: Setup) -> None:
        self._reruns.pop(setup, None)
        self._analyses.pop(setup, None)

    def _diagnosed(
        self, oracle: Oracle, name: str, run: RunReport, trial: Callable[[], BaseTrial]
    ) -> OutputReport:
        setup, output, key = oracle.setup, run.outputs[name], oracle.setup.storage[name]
        if reruns := self._reruns_of(setup, run.backend):
            with suppress(KernelError):
                if name not in (known := self._analyses.setdefault(setup, {})):
                    known[name] = Float64Analysis(reruns, key, oracle)
                analysis, precision = known[name], reruns.precision.dtype
                return _with_diagnosis(output, analysis.diagnose(output), precision, analysis.exact)

        def rerun(name: str, changes: Arrays) -> NDArray[Any]:
            key, output = setup.storage[name], run.outputs[name]
            try:
                trial().upload({**setup.originals, **changes})
                trial().run()
                result = trial().download()[0][key]
            except Exception:  # the user's function may refuse other inputs in any way
                return output.values
            return result if result.shape == output.values.shape else output.values

        dtypes = [output.values.dtype, *(array.dtype for array in setup.float_inputs.values())]
        other = leaves.other_part(name, {n: each.values for n, each in run.outputs.items()})
        beside = (partial(rerun, other), run.outputs[other].values) if other else None
        diagnosis = PerturbationAnalysis(oracle, output, partial(rerun, name), beside).diagnose()
        return _with_diagnosis(output, diagnosis, narrowest(dtypes).dtype, oracle.exact)

    def _reruns_of(self, setup: Setup, backend: str) -> Reruns | None:
        if setup not in self._reruns:
            self._reruns[setup] = None
            if call := setup.call.ir_call:
                with suppress(KernelError):
                    reruns = Reruns(setup, call, backend)
                    self._reruns[setup] = reruns if reruns.wide else None
        return self._reruns[setup]

    def _oracle(
        self, setup: Setup, name: str, output: OutputReport, baseline: Baseline | None
    ) -> Oracle:
        expected = output.expected
        assert expected is not None
        make = partial(Oracle, setup, output.values.dtype, expected)
        if baseline is None:
            wide, exact = setup.widened()
            found = wide.get(name, expected)
            stayed = name in wide and (dtype_kind(found.dtype) != "f" or found.itemsize == 8)
            sizes = sizes_of(name, wide if name in wide else setup.expected)
            return make(found, sizes, exact and stayed)
        theirs = counterparts(setup, baseline.run)[name]
        reruns = self._reruns_of(baseline.setup, baseline.run.backend)
        if reruns is None or theirs not in baseline.setup.outputs:
            return make(
                expected, sizes_of(theirs, {n: o.values for n, o in baseline.run.outputs.items()})
            )
        key = baseline.setup.storage[theirs]
        return make(
            reruns.wide[key],
            sizes_of(key, reruns.wide),
            reruns.is_exact,
            same_kernel=baseline.setup is setup,
        )


def _with_diagnosis(
    output: OutputReport, diagnosis: Diagnosis, precision: np.dtype[Any], exact: bool
) -> OutputReport:
    output, wrong = replace(output, mismatched=None), diagnosis.wrong
    if diagnosis.cause:
        output = replace(output, cause=diagnosis.cause, precision=precision.name, exact=exact)
    if wrong is None or output.expected is None:
        return output
    mask = np.zeros(output.values.shape, bool)
    mask.reshape(-1)[wrong] = True
    errors = distance(output.values, output.expected, wrong)
    worst = position(int(wrong[errors.argmax()]), mask.shape)
    return replace(output, mismatched=mask, worst=worst, device_too=diagnosis.device_too)


def notes_on_run(setup: Setup, run: RunReport, first: RunReport | None) -> Iterator[str]:
    """The ways in which its verdict can mislead. `first` stands in for a missing reference."""
    label = setup.candidate.name
    if run.verdict == "agree" and first is not None and len(first.outputs) > len(run.outputs):
        for name in first.outputs:
            if name not in run.outputs:
                yield f"{name} is not compared, because {label} does not write it."
    if run.verdict not in ("pass", "agree"):
        return
    for name in sorted(leaves.parameters_of(setup.expected.keys() & setup.read_by_reference)):
        own = leaves.within([name], setup.expected)
        if (
            any(setup.original(leaf).any() for leaf in own)
            and setup.starts_as_expected(own[0])
            and all(are_alike(setup.original(leaf), setup.expected[leaf]) for leaf in own)
        ):
            yield (
                f"{name} held the expected values before the run, so a kernel that does nothing "
                "would pass too. Try it on other values."
            )
    for name in setup.storage:
        if name in setup.call.unbound:
            yield f"{label} never uses {name}."
