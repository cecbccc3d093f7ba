"""What has happened in a run so far: a line of JSON for each event, written as it happens."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Ending = Literal["complete", "crashed", "time limit", "memory limit", "not graded"]
Event = Literal["cell", "grade", "namesake", "error", "end"]
_LONGEST_TEXT = 400


@dataclass(frozen=True)
class Verdict:
    exercise: str
    ok: bool
    reason: str


@dataclass
class Run:
    """Verdicts and errors are by the number of their cell."""

    last_cell: int = 0  # the last to have started
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    namesakes: set[str] = field(default_factory=set)  # its own, but a lesson's was used
    ending: Ending | None = None
    why: str = ""


def write(path: Path, event: Event, *details: object) -> None:
    short = [each[:_LONGEST_TEXT] if isinstance(each, str) else each for each in details]
    with path.open("a", encoding="ascii") as file:
        file.write(json.dumps([event, *short]) + "\n")


def read(path: Path) -> Run:
    run = Run()
    try:
        lines = path.read_bytes().splitlines()
    except OSError:  # not yet begun
        return run
    for line in lines:
        with contextlib.suppress(ValueError):  # the last line may be half written
            match json.loads(line):
                case ["cell", int(number)]:
                    run.last_cell = number
                case ["grade", str(exercise), bool(ok), str(reason)]:
                    run.verdicts[run.last_cell] = Verdict(exercise, ok, reason)
                case ["namesake", str(exercise)]:
                    run.namesakes.add(exercise)
                case ["error", str(message)]:
                    run.errors[run.last_cell] = message
                case ["end", "complete" | "crashed" | "not graded" as ending, str(why)]:
                    run.ending, run.why = ending, why
    return run
