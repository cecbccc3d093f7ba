"""What has happened in a run so far: a line of JSON for each event, written as it happens.

The learner's code can write to the file too. So each line is signed, with a key that only the
supervisor and the runner have, and any other line is passed over.
"""

from __future__ import annotations

import hmac
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Ending = Literal["complete", "crashed", "time limit", "memory limit", "not graded"]
Event = Literal["start", "cell", "grade", "broken", "namesake", "error", "end"]
_LONGEST_TEXT = 400
_MOST_BYTES = 16 * 2**20


@dataclass(frozen=True)
class CellVerdict:
    exercise: str
    ok: bool
    reason: str


@dataclass
class NotebookRun:
    """Verdicts and errors are by the number of their cell."""

    last_cell: int = 0  # the last to have started
    verdicts: dict[int, CellVerdict] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    broken: dict[int, str] = field(default_factory=dict)  # the exercise itself failed
    namesakes: set[str] = field(default_factory=set)  # its own, but a lesson's was used
    ending: Ending | None = None
    why: str = ""
    runner: int = 0  # its process id


@dataclass(frozen=True)
class Journal:
    path: Path
    key: str

    def write(self, event: Event, *details: object) -> None:
        short = [each[:_LONGEST_TEXT] if isinstance(each, str) else each for each in details]
        text = json.dumps([event, *short]).encode()
        with self.path.open("ab") as file:
            file.write(b"\n%s %s\n" % (self._signature(text), text))

    def read(self) -> NotebookRun:
        run = NotebookRun()
        try:
            with self.path.open("rb") as file:
                lines = file.read(_MOST_BYTES).splitlines()
        except OSError:  # not yet begun
            return run
        for signature, _, text in (line.partition(b" ") for line in lines if line):
            # An event names its cell, so a line that is copied or moved gains nothing.
            match hmac.compare_digest(signature, self._signature(text)) and json.loads(text):
                case ["start", pid]:
                    run.runner = pid
                case ["cell", number]:
                    run.last_cell = number
                case ["grade", number, exercise, ok, reason]:
                    run.verdicts[number] = CellVerdict(exercise, ok, reason)
                case ["broken", number, message]:
                    run.broken[number] = message
                case ["namesake", exercise]:
                    run.namesakes.add(exercise)
                case ["error", number, message]:
                    run.errors[number] = message
                case ["end", ending, why]:
                    run.ending, run.why = ending, why
        return run

    def _signature(self, text: bytes) -> bytes:
        return hmac.digest(self.key.encode(), text, "sha256").hex().encode()
