"""One tuning, from its candidates to the tuned kernel."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.devices import registry
from playground.runtime.call import Call
from playground.runtime.display import render
from playground.runtime.tuning import store
from playground.runtime.tuning.key import Key
from playground.runtime.tuning.space import Config, Space
from playground.runtime.tuning.store import Record
from playground.runtime.tuning.tuned import Result, Status, Summary, TunedKernel
from playground.tools.comparison.arguments import summary
from playground.tools.comparison.candidates import Candidate
from playground.tools.comparison.reference import Reference
from playground.tools.comparison.running import Options
from playground.tools.tuning.benchmark import Advance, benchmark
from playground.tools.tuning.judging import Judge, WrongOutput

_CHECKING_SHARE = 0.7  # of the progress bar: compiling takes longer than timing
_MOST_LISTED = 12


def search(space: Space, reference: Reference | None, options: Options, force: bool) -> TunedKernel:
    backend = _backend(space)
    registry.usable(backend).sync()  # an earlier launch's fault must not pass for a candidate's
    key = Key(space, backend)
    with render("progress", "bar", f"Tuning {space.kernel.__name__}") as advance:
        advance(0.0, "starting")
        judge = Judge(space, backend, reference, options)
        record = None if force else store.load(key)
        standard = _confirm(record, judge) if record else None
        cached = standard is not None
        if record is None or standard is None:
            record, standard = _contest(space, backend, judge, advance)
            store.save(key, record)
    device = registry.hardware(backend)
    found = Summary(
        name=space.kernel.__name__,
        backend=backend,
        device=device.name + " (a software adapter)" * device.software,
        arguments=record.arguments,
        standard=standard,
        has_reference=reference is not None,
        cached=cached,
        results=_results(space, record),
        clock_note=None if cached else registry.find(backend).clock_note(),
    )
    return TunedKernel(*space.configured(space.candidates[record.winner]), found)


def _call(space: Space, config: Config) -> Call:
    kernel, values = space.configured(config)
    return kernel.prepare(values)


def _backend(space: Space) -> str:
    """Where a launch would run, which only a candidate that compiles can say."""
    errors = {}
    for label, config in space.candidates.items():
        try:
            call = _call(space, config)
        except KernelError as error:
            errors[label] = error
        else:
            return call.backend_name()
    raise _all_rejected(space, errors)


def _confirm(record: Record, judge: Judge) -> str | None:
    """The standard, if the remembered winner meets it with these arguments too."""
    witnesses = [] if judge.has_standard else record.timings
    ruling = judge.rule(dict.fromkeys([record.winner, *witnesses]), lambda label: None)
    right = record.winner in ruling.accepted and not judge.dissent(ruling)
    return ruling.standard if right else None


def _contest(space: Space, backend: str, judge: Judge, advance: Advance) -> tuple[Record, str]:
    numbers, count = itertools.count(), len(space.candidates)

    def starting(label: str) -> None:
        number = next(numbers)
        advance(_CHECKING_SHARE * number / count, f"checking {label} ({number + 1} of {count})")

    def timing(share: float, doing: str) -> None:
        advance(_CHECKING_SHARE + (1 - _CHECKING_SHARE) * share, doing)

    ruling = judge.rule(space.candidates, starting)
    if dissent := judge.dissent(ruling):
        raise LaunchError(
            f"the candidates disagree, and nothing says which is right:\n{_listed(dissent)}",
            hint="Pass the expected output as ref=.",
        )
    calls = {label: _call(space, space.candidates[label]) for label in ruling.accepted}
    timings, failures = benchmark(calls, backend, timing)
    errors = {**ruling.rejected, **failures}
    for winner in sorted(timings, key=lambda each: (timings[each].dropped, timings[each].seconds)):
        if (error := judge.finding(winner)) is None:
            break
        errors[winner] = error
        del timings[winner]
    else:
        raise _all_rejected(space, errors)
    arrays = Candidate(*space.configured(space.candidates[winner])).arrays()
    arguments = ", ".join(f"{name}: {summary(array)}" for name, array in arrays.items())
    reasons = {label: _reason(error) for label, error in errors.items()}
    return Record(winner, timings, reasons, arguments), ruling.standard


def _results(space: Space, record: Record) -> tuple[Result, ...]:
    results = []
    for label, config in space.candidates.items():
        if timing := record.timings.get(label):
            status: Status = "dropped" if timing.dropped else "timed"
            status = "best" if label == record.winner else status
            times = timing.seconds, timing.low, timing.high
            results.append(Result(dict(config), label, status, *times, timing.runs))
        else:
            results.append(Result(dict(config), label, "rejected", reason=record.rejections[label]))
    return tuple(sorted(results, key=lambda r: (r.status != "best", not r.runs, r.seconds or 0)))


def _reason(error: KernelError) -> str:
    if isinstance(error, WrongOutput):
        return error.message
    return f"{type(error).__name__}: {error.message}" + f" (line {error.line})" * bool(error.line)


def _all_rejected(space: Space, errors: Mapping[str, KernelError]) -> LaunchError:
    first = next(iter(errors.values()))
    message = f"every candidate for {space.kernel.__name__} was rejected:\n{_listed(errors)}"
    return LaunchError(message, first.span, first.hint)


def _listed(errors: Mapping[str, KernelError]) -> str:
    lines = [f"  {label}: {_reason(error)}" for label, error in errors.items()]
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED - 1 :] = [f"  and {len(lines) - _MOST_LISTED + 1} more"]
    return "\n".join(lines)
