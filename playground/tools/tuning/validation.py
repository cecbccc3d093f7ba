"""Runs candidates once each, and decides which of them give the right output."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.runtime.tuning.space import Config, Space, label
from playground.tools.comparison.candidates import Candidate, prepare, retargeted
from playground.tools.comparison.checks import describe_finding, quick_check
from playground.tools.comparison.judge import RoundingJudge
from playground.tools.comparison.reference import Expectation, Reference
from playground.tools.comparison.report import OutputReport
from playground.tools.comparison.running import Baseline, Options, run_candidate
from playground.tools.tuning.benchmark import rejecting


class WrongOutput(LaunchError):
    """A candidate ran to its end, but its output is not the standard's."""


class _Mismatch(WrongOutput):
    """It wrote every element that it should, with other values."""


@dataclass(frozen=True)
class Validation:
    standard: str
    accepted: list[str]
    rejected: dict[str, KernelError]


class Validator:
    """Compares with a standard: the reference, or else the kernel's default configuration.

    With neither, all candidates must agree. A majority is not enough, since tiles that are too
    large often go wrong in the same way.
    """

    def __init__(
        self, space: Space, backend: str, reference: Reference | None, options: Options
    ) -> None:
        self._space, self._backend, self._options = space, backend, replace(options, timed=False)
        self._reference = reference and replace(reference, timed=False)
        self._expected: Expectation | None = None
        self._verdicts = RoundingJudge(options.partial)
        self._untuned = None if reference else self._default()

    @property
    def has_standard(self) -> bool:
        return bool(self._reference or self._untuned)

    def validate(self, labels: Iterable[str], starting: Callable[[str], None]) -> Validation:
        """With no standard, each is compared with the first that runs. See `disputed`."""
        baseline, accepted, rejected = self._untuned, [], dict[str, KernelError]()
        unchecked: set[str] = set()
        for name in labels:
            starting(name)
            config = self._space.candidates[name]
            expected = self._evaluate(config)  # its errors are not the candidate's
            with rejecting(name, rejected):
                result = self._run(config, name, baseline, expected)
                baseline = None if self._reference else baseline or result
                unchecked.update(n for n, o in result.run.outputs.items() if o.expected is None)
                accepted.append(name)
        if self.has_standard:
            gap = f", which leaves out {', '.join(sorted(unchecked))}" * bool(unchecked)
            standard = self._untuned.run.label if self._untuned else "the reference"
            return Validation(standard + gap, accepted, rejected)
        return Validation("each other" if len(accepted) > 1 else "nothing", accepted, rejected)

    def finding(self, name: str) -> KernelError | None:
        """An error that the quick check finds in a candidate, which may have been right by luck."""
        kernel, values = self._space.configured(self._space.candidates[name])
        check_result = quick_check(prepare(Candidate(kernel, values))).result
        if check_result is None or not check_result.errors:
            return None
        return WrongOutput(f"the check found {describe_finding(check_result.errors[0])}")

    def disputed(self, validation: Validation) -> dict[str, KernelError]:
        """The candidates whose only fault is to differ from another, which may be the wrong one."""
        rejected = {} if self.has_standard else validation.rejected
        return {name: error for name, error in rejected.items() if isinstance(error, _Mismatch)}

    def _default(self) -> Baseline | None:
        if (config := self._space.default) is None:
            return None
        name = "the untuned kernel" + f" ({label(config)})" * bool(config)
        with rejecting(name, {}):
            return self._run(config, name, None, None)
        return None

    def _evaluate(self, config: Config) -> Expectation | None:
        if (reference := self._reference) is None:
            return None
        if self._expected is None or reference.names & config.keys():
            self._expected = reference.evaluate(self._space.configured(config)[1])
        return self._expected

    def _run(
        self, config: Config, name: str, baseline: Baseline | None, expected: Expectation | None
    ) -> Baseline:
        """The run, if it is right. Bounds are always checked, so no candidate can crash."""
        kernel, values = self._space.configured(config)
        candidate = Candidate(kernel.with_settings(checked=True), values)
        setup = retargeted(prepare(candidate, self._reference, expected, [self._backend]))
        if baseline:
            # An array that only one of the two writes must keep its values.
            names = tuple(dict.fromkeys([*baseline.setup.outputs, *setup.outputs]))
            setup, theirs = replace(setup, outputs=names), dict(baseline.run.outputs)
            for other in set(names) - theirs.keys():
                kept = setup.original(other)
                theirs[other] = OutputReport(kept, None, None, None, None, None, None)
            baseline = Baseline(baseline.setup, replace(baseline.run, outputs=theirs))
        run = run_candidate(setup, self._backend, self._options, baseline)
        if run.error:
            raise run.error
        run = self._verdicts.settled(setup, run, baseline)
        self._verdicts.forget(setup)
        if run.verdict in ("fail", "differ"):
            if not self._options.partial and any(
                o.unwritten is not None for o in run.outputs.values()
            ):
                raise WrongOutput(run.reason)
            hint = "" if self._reference else "If the untuned kernel is wrong, pass ref=."
            raise _Mismatch(run.reason, hint=hint)
        return Baseline(setup, replace(run, label=name))
