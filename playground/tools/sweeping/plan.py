"""What is to be swept, and its arguments at one size."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from playground.compiler.diagnostics import LaunchError
from playground.tools.comparison.arguments import Subjects, make_candidates, summary
from playground.tools.comparison.candidates import Candidate
from playground.tools.comparison.copies import is_array_object
from playground.tools.comparison.running import Options

INPUTS_HINT = (
    "It takes one size and returns the arguments, outputs included, as a tuple or a dict by name:\n"
    "lambda n: (np.ones(n, np.float32), np.empty(n, np.float32))"
)


@dataclass(frozen=True)
class Plan:
    subjects: Subjects
    inputs: Callable[[int], object]
    sizes: tuple[int, ...]
    ref: Callable[..., object] | None
    options: Options
    max_seconds: float

    @property
    def name(self) -> str:
        return ", ".join(label or each.__name__ for label, each in self.subjects.items())

    def candidates(self, size: int) -> list[Candidate]:
        try:
            given = self.inputs(size)
        except MemoryError:
            raise
        except Exception as error:
            message = f"inputs({size}) raised {type(error).__name__}: {error}"
            raise LaunchError(message, hint=INPUTS_HINT) from error
        named = isinstance(given, Mapping) and all(isinstance(name, str) for name in given)
        if not (named or isinstance(given, tuple)):
            alone = "\nOne argument needs a comma: return (x,)" * is_array_object(given)
            raise LaunchError(
                f"inputs({size}) returned {summary(given)}, not a tuple or a dict by name",
                hint=INPUTS_HINT + alone,
            )
        args = given if isinstance(given, tuple) else ()
        try:
            return make_candidates(
                self.subjects, args, given if isinstance(given, Mapping) else {}
            )[0]
        except LaunchError as error:
            message = f"what inputs({size}) returned does not fit: {error.message}"
            raise LaunchError(message, error.span, error.hint) from None


def argument_bytes(entered: list[Candidate]) -> int:
    """As the copies take them: a broadcast view counts in full."""
    return max(sum(a.size * a.dtype.itemsize for a in e.arrays().values()) for e in entered)
