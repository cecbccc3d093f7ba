"""Turns a run's compared outputs into a verdict, a sentence that explains it, and advice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from playground.comparison.report import OutputReport, Verdict
from playground.comparison.tolerance import (
    nonzero_magnitudes,
    peak_magnitude,
    sample,
    typical_magnitude,
)

_NEGLIGIBLE = 1e-4
_HIDDEN_SHARE = 0.05


def decide(
    outputs: Mapping[str, OutputReport], against: str | None, reference: bool, partial: bool
) -> tuple[Verdict, str]:
    """`against` names what the outputs were compared with, if anything."""
    gaps = [
        f"{_share(name, output, output.unwritten, 'was', 'were')} never written"
        for name, output in outputs.items()
        if output.unwritten is not None and not partial
    ]
    differences = [
        f"{_share(name, output, output.mismatched, 'differs', 'differ')} from {against}"
        for name, output in outputs.items()
        if output.mismatched is not None
    ]
    if gaps or differences:
        return "fail" if gaps or reference else "differ", "; ".join(gaps + differences)

    compared = [name for name, output in outputs.items() if output.expected is not None]
    if not compared:
        return "ran", f"wrote {', '.join(outputs) or 'no array'}, with no reference to check"
    reason = f"{', '.join(compared)} {'matches' if len(compared) == 1 else 'match'} {against}"
    if unchecked := [name for name in outputs if name not in compared]:
        reason += f"; nothing checks {', '.join(unchecked)}"
    return "pass" if reference else "agree", reason


def advice(name: str, output: OutputReport, partial: bool, default_atol: bool) -> Iterator[str]:
    """Notes on what the verdict alone does not tell."""
    if output.unwritten is not None and not partial:
        yield (
            f"Elements of {name} that no thread writes keep their old values, which can look "
            "right. If that is intended, add --partial (partial=True in pg.compare)."
        )
    expected, tolerance = output.expected, output.tolerance
    if expected is None or tolerance is None or not default_atol:
        return
    if output.values.dtype.kind != "f":
        if output.mismatched is None and output.max_abs_error == 1 and tolerance.atol:
            yield (
                f"Some elements of {name} are out by 1, which is allowed because they are compared "
                "with floats. For an exact check, give an integer reference or set --atol 0."
            )
        return
    if output.mismatched is not None:
        if (output.max_abs_error or 0) < _NEGLIGIBLE * peak_magnitude(expected):
            yield (
                f"The errors in {name} are small beside its largest value. If they come from "
                "rounding, set --rtol or --atol."
            )
        return
    magnitudes = nonzero_magnitudes(sample(expected))
    # An atol above this was widened only after each element had passed a closer test.
    applied = min(tolerance.atol, _NEGLIGIBLE * typical_magnitude(expected))
    if np.count_nonzero(magnitudes < applied) > _HIDDEN_SHARE * magnitudes.size:
        yield (
            f"Many expected values of {name} are smaller than atol, so they are only checked to "
            "be near zero. If their digits matter, set --atol 0."
        )


def _share(
    name: str, output: OutputReport, mask: np.typing.ArrayLike, singular: str, plural: str
) -> str:
    count, size = int(np.count_nonzero(mask)), output.values.size
    if size == 1:
        return f"{name} {singular}"
    return f"{count:,} of {size:,} elements of {name} {singular if count == 1 else plural}"
