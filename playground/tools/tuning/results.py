"""What a tuning found, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Status = Literal["best", "timed", "dropped", "rejected"]


@dataclass(frozen=True)
class Timing:
    """The median and the quartiles of a candidate's runs, in seconds."""

    seconds: float
    low: float
    high: float
    runs: int
    dropped: bool  # so far behind that it sat out the later rounds


@dataclass(frozen=True)
class Record:
    """What is remembered. Candidates go by their labels."""

    winner: str
    timings: Mapping[str, Timing]
    rejections: Mapping[str, str]
    arguments: str  # the arrays that were timed, in words


@dataclass(frozen=True)
class Result:
    """How one candidate fared. A rejected one has a reason, and no times."""

    config: dict[str, object]
    label: str
    status: Status
    seconds: float | None = None
    low: float | None = None
    high: float | None = None
    runs: int = 0
    reason: str | None = None


@dataclass(frozen=True)
class Summary:
    """All that the views show."""

    name: str
    backend: str
    device: str
    arguments: str
    standard: str  # what the outputs were checked against
    has_reference: bool
    cached: bool
    results: tuple[Result, ...]  # the winner, the others by speed, then the rejected
    clock_note: str | None = None
