"""`Kernel.tune`: sorts its keywords, checks and times the candidates, and stores the winner."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.devices import registry
from playground.runtime.call import Call
from playground.runtime.display import render
from playground.runtime.kernel import Kernel
from playground.runtime.tuning import store
from playground.runtime.tuning.space import LAUNCH, Config, Space, make_space
from playground.runtime.tuning.store import Key, Record
from playground.runtime.tuning.tuned import Result, Status, TunedKernel, TuningReport
from playground.tools.comparison.arguments import summary
from playground.tools.comparison.candidates import Candidate
from playground.tools.comparison.interface import checked_options, make_reference
from playground.tools.comparison.reference import Reference
from playground.tools.comparison.running import Options
from playground.tools.tuning.benchmark import Advance, benchmark
from playground.tools.tuning.validation import Validator, WrongOutput

_OPTIONS = (*LAUNCH, "on", "ref", "rtol", "atol", "partial", "force")
_CHECKING_SHARE = 0.7  # of the progress bar: compiling takes longer than timing
_MOST_LISTED = 12


def tune_kernel(
    kernel: Kernel, args: tuple[object, ...], keywords: Mapping[str, Any]
) -> TunedKernel:
    parameters = kernel.definition.parameters
    names = [parameter.name for parameter in parameters]
    # A keyword that names both an option and a parameter with no value yet is the parameter's.
    own = {n: v for n, v in keywords.items() if n in _OPTIONS and n not in names[len(args) :]}
    theirs = {name: value for name, value in keywords.items() if name not in own}
    given = {**dict(zip(names, args, strict=False)), **theirs}

    choices: dict[str, Sequence[object]] = {}
    for parameter in parameters:
        if isinstance(value := given.get(parameter.name), list | range):
            if parameter.comptime:
                choices[parameter.name] = value
            elif isinstance(value, range):
                raise LaunchError(
                    f"{parameter.name} is a run-time argument, so it cannot be tuned",
                    parameter.span,
                    f"Mark it as {parameter.name}: Comptime.",
                )
    launch = {role: own[role] for role in LAUNCH if isinstance(own.get(role), list | range)}
    if twice := [name for name in launch if name in choices]:
        raise LaunchError(
            f"both the parameter {twice[0]} and the launch's {twice[0]} have candidates",
            kernel.definition.span,
            "Rename the parameter.",
        )
    if not (choices or launch):
        kernel.bind_arguments(args, theirs)  # refuses a misspelt name
        comptime = [p.name for p in parameters if p.comptime and not isinstance(p.default, str)]
        comptime.sort(key=lambda name: name not in theirs)
        raise LaunchError(
            "there is nothing to tune",
            kernel.definition.span,
            "Give a list of candidates for a Comptime parameter, or for block, grid or over:\n"
            f"{kernel.__name__}.tune(..., {[*comptime, 'block'][0]}=[32, 64, 128]). "
            "A tuple is one value, and so is a set or an array: put list() round it.",
        )

    settled = {role: own[role] for role in LAUNCH if own.get(role) is not None}
    kernel = kernel.with_settings(**{role: v for role, v in settled.items() if role not in launch})
    kernel = kernel if own.get("on") is None else kernel.on(own["on"])
    # A list that repeats a positional argument stays, for the kernel to refuse.
    fixed = {n: v for n, v in theirs.items() if n not in choices or n in names[: len(args)]}
    space = make_space(kernel, args, fixed, choices | launch, frozenset(launch))
    options = checked_options(None, own.get("rtol"), own.get("atol"), _switch(own, "partial"), ())
    return _search(space, make_reference(own.get("ref"), names), options, _switch(own, "force"))


def _switch(options: Mapping[str, object], name: str) -> bool:
    if not isinstance(value := options.get(name, False), bool):
        raise LaunchError(f"{name} takes True or False, not {summary(value)}")
    return value


def _search(
    space: Space, reference: Reference | None, options: Options, force: bool
) -> TunedKernel:
    backend = _backend(space)
    registry.usable(backend).sync()  # an earlier launch's fault must not pass for a candidate's
    key = Key(space, backend)
    with render("progress", "bar", f"Tuning {space.kernel.__name__}") as advance:
        advance(0.0, "starting")
        validator = Validator(space, backend, reference, options)
        record = None if force else store.load(key)
        standard = _revalidate(record, validator) if record else None
        cached = standard is not None
        if record is None or standard is None:
            record, standard = _time_candidates(space, backend, validator, advance)
            store.save(key, record)
    device = registry.hardware(backend)
    found = TuningReport(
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
    """The back end that a launch would choose, found from the first candidate that compiles."""
    errors = {}
    for label, config in space.candidates.items():
        try:
            call = _call(space, config)
        except KernelError as error:
            errors[label] = error
        else:
            return call.backend_name()
    raise _all_rejected(space, errors)


def _revalidate(record: Record, validator: Validator) -> str | None:
    """The standard's name, if the stored winner is right with these arguments too."""
    others = [] if validator.has_standard else record.timings
    validation = validator.validate(dict.fromkeys([record.winner, *others]), lambda label: None)
    right = record.winner in validation.accepted and not validator.disputed(validation)
    return validation.standard if right else None


def _time_candidates(
    space: Space, backend: str, validator: Validator, advance: Advance
) -> tuple[Record, str]:
    numbers, count = itertools.count(), len(space.candidates)

    def starting(label: str) -> None:
        number = next(numbers)
        advance(_CHECKING_SHARE * number / count, f"checking {label} ({number + 1} of {count})")

    def timing(share: float, doing: str) -> None:
        advance(_CHECKING_SHARE + (1 - _CHECKING_SHARE) * share, doing)

    validation = validator.validate(space.candidates, starting)
    if disputed := validator.disputed(validation):
        raise LaunchError(
            f"the candidates disagree, and nothing says which is right:\n{_listed(disputed)}",
            hint="Pass the expected output as ref=.",
        )
    calls = {label: _call(space, space.candidates[label]) for label in validation.accepted}
    timings, failures = benchmark(calls, backend, timing)
    errors = {**validation.rejected, **failures}
    for winner in sorted(timings, key=lambda each: (timings[each].dropped, timings[each].seconds)):
        if (error := validator.finding(winner)) is None:
            break
        errors[winner] = error
        del timings[winner]
    else:
        raise _all_rejected(space, errors)
    arrays = Candidate(*space.configured(space.candidates[winner])).arrays()
    arguments = ", ".join(f"{name}: {summary(array)}" for name, array in arrays.items())
    reasons = {label: _reason(error) for label, error in errors.items()}
    return Record(winner, timings, reasons, arguments), validation.standard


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
