"""Turns a run's compared outputs into a verdict, a sentence that explains it, and notes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from playground.compiler.ir.types import dtype_kind
from playground.tools import leaves
from playground.tools.comparison.matching import typical_magnitude
from playground.tools.comparison.report import OutputReport, Verdict

LOOK_FOR_A_RACE = ". Look for a race, or for a fault of this back end"
_CAUSES = {
    "lost": ": the formula is right, but {precision} loses it here",
    "chaos": ": rounding decides this result, as the last digit of an input changes it as much",
    "device": f": the formula is right, but rounding does not explain this result{LOOK_FOR_A_RACE}",
}
_DEVICE_TOO = f". Some also differ from the kernel's own result on the host{LOOK_FOR_A_RACE}"


def decide(
    outputs: Mapping[str, OutputReport], against: str | None, reference: bool, partial: bool
) -> tuple[Verdict, str]:
    """`against` names what the outputs were compared with, if anything."""
    gaps = [
        f"{_share(name, output, output.unwritten, 'was', 'were')} never written"
        + (", or only with what was there already" if output.is_read else "")
        for name, output in outputs.items()
        if output.unwritten is not None and not partial
    ]
    differences = [
        f"{_share(name, output, output.mismatched, 'differs', 'differ')} from {against}"
        + ", whatever the order" * output.is_unordered
        + _CAUSES.get(output.cause or "", "").format(precision=output.precision)
        + _DEVICE_TOO * output.device_too
        for name, output in outputs.items()
        if output.mismatched is not None
    ]
    if gaps or differences:
        return "fail" if gaps or reference else "differ", "; ".join(gaps + differences)

    compared = [name for name, output in outputs.items() if output.expected is not None]
    compared = _wholes(compared, outputs)
    if not compared:
        written = ", ".join(_wholes(outputs, outputs))
        return "ran", f"wrote {written or 'no array'}, with no reference to check"
    reason = f"{', '.join(compared)} {'matches' if len(compared) == 1 else 'match'} {against}"
    if free := _wholes([name for name in outputs if outputs[name].is_unordered], outputs):
        reason += ", in any order" if free == compared else f", with {', '.join(free)} in any order"
    if unchecked := [name for name, output in outputs.items() if output.expected is None]:
        reason += f"; nothing checks {', '.join(_wholes(unchecked, outputs))}"
    return "pass" if reference else "agree", reason


def _wholes(names: Collection[str], outputs: Mapping[str, OutputReport]) -> list[str]:
    """The names, with `z` for `z.real` and `z.imag` together."""
    arrays = {name: outputs[name].values for name in names}
    return [
        *dict.fromkeys(n.rpartition(".")[0] if leaves.other_part(n, arrays) else n for n in names)
    ]


def notes_on_output(name: str, output: OutputReport, partial: bool) -> Iterator[str]:
    """Notes on what the verdict alone does not tell. None says how to make a failure pass."""
    if output.unwritten is not None and not partial:
        yield (
            f"{name} held the expected values before the run, so keeping them shows nothing."
            if output.is_read
            else f"Elements of {name} that no thread writes keep old values, which can look right."
        )
    match output.cause:
        case "rounding":
            yield f"The errors in {name} were measured to be {output.precision} rounding."
        case "threshold":
            yield (
                f"Some elements of {name} sit on a threshold, where {output.precision} rounding "
                "decides the side that they fall on."
            )
        case "lost":
            yield (
                f"Rounding ruins {name}. Look for a value that overflows, a difference of nearly "
                "equal numbers, small terms that are added one by one to a large total, wide data "
                "in a narrower float, or a chaotic iteration, which magnifies every rounding."
            )
        case "chaos":
            yield (
                f"The iteration that gives {name} is chaotic: it magnifies every rounding, in the "
                "reference too. To check the formula, compare after a few steps."
            )
        case "coarse":
            yield (
                "WGSL lets an adapter's sin, cos, asin, acos, atan and the like be out by as much "
                f"as {name} is. If they are the cause, say what you accept with --rtol and --atol."
            )
        case "formula" if _looks_like_rounding(output) and output.precision != "float64":
            yield (
                f"The errors in {name} are small, but they are not the kernel's rounding: they "
                "remain when it runs in float64."
            )
            if not output.exact:
                yield (
                    f"The expected {name} is trusted to its last digits. If it is a long float32 "
                    "sum, give the reference as an expression or a function of the kernel's "
                    "arguments, which is evaluated in float64 too."
                )


def _looks_like_rounding(output: OutputReport) -> bool:
    if output.device_too or output.expected is None or dtype_kind(output.values.dtype) != "f":
        return False
    return (output.max_abs_error or 0) < 1e-3 * typical_magnitude(output.expected, 1)


def _share(
    name: str, output: OutputReport, mask: np.typing.ArrayLike, singular: str, plural: str
) -> str:
    count, size = int(np.count_nonzero(mask)), output.values.size
    if size == 1:
        return f"{name} {singular}"
    return f"{count:,} of {size:,} elements of {name} {singular if count == 1 else plural}"
