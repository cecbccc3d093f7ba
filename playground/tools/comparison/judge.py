"""Settles the verdicts that closeness alone cannot, with the measurements that each one needs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.devices import host_memory
from playground.runtime.call import Call
from playground.tools.comparison.inquiry import Inquiry
from playground.tools.comparison.job import Job
from playground.tools.comparison.matching import position
from playground.tools.comparison.measurement import Arrays, Runner
from playground.tools.comparison.probing import rule_by_probing
from playground.tools.comparison.report import OutputReport, RunReport
from playground.tools.comparison.reruns import Reruns
from playground.tools.comparison.rounding import Ruling, Standard, distance
from playground.tools.comparison.running import Baseline, counterparts, needs_measuring, runner_for
from playground.tools.comparison.tolerance import narrowest
from playground.tools.comparison.verdict import decide


class Judge:
    """It keeps each job's measurements, so that a second back end costs no more."""

    def __init__(self, partial: bool) -> None:
        self._partial = partial
        self._reruns: dict[Job, Reruns | None] = {}
        self._inquiries: dict[tuple[Job, str], Inquiry] = {}

    def settled(self, job: Job, run: RunReport, baseline: Baseline | None) -> RunReport:
        """The final verdict on a run that `run_job` gave with this baseline."""
        if not run.provisional:
            return run
        baseline = None if job.expected else baseline
        if job not in self._reruns:
            differs = any(output.mismatched is not None for output in run.outputs.values())
            host_memory.require((9 if differs else 5) * job.nbytes, "judge the results in float64")
        runner = cache(partial(runner_for, job, run.backend))
        outputs = dict(run.outputs)
        with np.errstate(all="ignore"):
            for name, output in run.outputs.items():
                if needs_measuring(job, output, baseline):
                    outputs[name] = self._ruled(job, name, run, baseline, runner)
        against = baseline.run.label if baseline else "the reference"
        verdict, reason = decide(outputs, against, bool(job.expected), self._partial)
        return replace(run, verdict=verdict, reason=reason, outputs=outputs, provisional=False)

    def forget(self, job: Job) -> None:
        self._reruns.pop(job, None)
        self._inquiries = {key: each for key, each in self._inquiries.items() if key[0] is not job}

    def _ruled(
        self,
        job: Job,
        name: str,
        run: RunReport,
        baseline: Baseline | None,
        runner: Callable[[], Runner],
    ) -> OutputReport:
        output, key = run.outputs[name], job.storage[name]
        standard = self._standard(job, name, output, baseline)
        if reruns := self._reruns_of(job, run.backend):
            with suppress(KernelError):
                if (job, name) not in self._inquiries:
                    self._inquiries[job, name] = Inquiry(reruns, key, standard)
                inquiry, precision = self._inquiries[job, name], reruns.precision.dtype.name
                return _with_ruling(
                    output, standard, inquiry.rule(output), precision, inquiry.exact
                )

        def rerun(changes: Arrays) -> NDArray[Any]:
            try:
                runner().upload({**job.originals, **changes})
                runner().run()
                result = runner().download()[0][key]
            except Exception:  # the user's function may refuse other inputs in any way
                return output.values
            return result if result.shape == output.values.shape else output.values

        dtypes = [output.values.dtype, *(array.dtype for array in job.float_inputs.values())]
        ruling = rule_by_probing(job, output, standard, rerun)
        return _with_ruling(output, standard, ruling, narrowest(dtypes).dtype.name, standard.exact)

    def _reruns_of(self, job: Job, backend: str) -> Reruns | None:
        if job not in self._reruns:
            self._reruns[job] = None
            if isinstance(job.call, Call):
                with suppress(KernelError):
                    reruns = Reruns(job, job.call, backend)
                    self._reruns[job] = reruns if reruns.wide else None
        return self._reruns[job]

    def _standard(
        self, job: Job, name: str, output: OutputReport, baseline: Baseline | None
    ) -> Standard:
        expected = output.expected
        assert expected is not None
        if baseline is None:
            wide, exact = job.widened()
            found = wide.get(name, expected)
            stayed = name in wide and (found.dtype.kind != "f" or found.itemsize == 8)
            return Standard(expected, found, exact and stayed)
        theirs = counterparts(job, baseline.run)[name]
        reruns = self._reruns_of(baseline.job, baseline.run.backend)
        if reruns is None or theirs not in baseline.job.outputs:
            return Standard(expected, expected)
        found = reruns.wide[baseline.job.storage[theirs]]
        return Standard(expected, found, reruns.is_exact, same_kernel=baseline.job is job)


def _with_ruling(
    output: OutputReport, standard: Standard, ruling: Ruling, precision: str, exact: bool
) -> OutputReport:
    if ruling.cause is None:
        return replace(output, mismatched=None)
    output = replace(output, cause=ruling.cause, precision=precision, exact=exact, mismatched=None)
    if ruling.wrong is None:
        return output
    mask = np.zeros(output.values.shape, bool)
    mask.reshape(-1)[ruling.wrong] = True
    worst = ruling.wrong[distance(output.values, standard.expected, ruling.wrong).argmax()]
    return replace(output, mismatched=mask, worst=position(int(worst), mask.shape))
