"""A cell's versions in words: what each one changed, and what that did to its times."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence
from typing import Any

from playground.compiler.diagnostics import counted
from playground.tools.comparison.report import Version, VersionRun
from playground.ui.views.report.wording import badge
from playground.ui.views.wording import duration, shortened, speedup

_MOST_CHANGES = 4
_MOST_LINES, _LONGEST_LINE = 40, 160


def version_table(versions: Sequence[Version]) -> dict[str, Any]:
    backends = list(dict.fromkeys(name for version in versions[::-1] for name in version.runs))
    rows = [_row(version, versions[:place], backends) for place, version in enumerate(versions)]
    return {"backends": backends, "rows": rows[::-1]}


def version_diff(versions: Sequence[Version], number: int) -> dict[str, Any]:
    place = number - versions[0].number
    if not 0 < place < len(versions):
        raise ValueError(f"the version before {number} is not kept")
    lines = list(_diff(versions[place - 1], versions[place]))
    shown = [shortened(line, _LONGEST_LINE) for line in lines[:_MOST_LINES]]
    return {"version": number, "lines": shown, "more": len(lines) - len(shown)}


def _row(version: Version, earlier: Sequence[Version], backends: list[str]) -> dict[str, Any]:
    signs = [line[0] for line in _diff(earlier[-1], version)] if earlier else []
    edited = max(signs.count("+"), signs.count("-"))
    changes = list(_changes(earlier[-1], version)) if earlier else []
    if len(changes) > _MOST_CHANGES:
        changes[_MOST_CHANGES - 1 :] = [f"{len(changes) - _MOST_CHANGES + 1} more"]
    if not earlier:
        changes.append("the first" if version.number == 1 else "the oldest that is kept")
    return {
        "number": version.number,
        "edit": counted(edited, "line") if edited else "",
        "changes": "; ".join([*changes, *["not checked for races"] * (not version.checked)]),
        "cells": [_cell(version, earlier, backend) for backend in backends],
    }


def _diff(old: Version, new: Version) -> Iterator[str]:
    """Lines that begin with +, - or a space, and … between the places that changed."""
    before, after = (
        [line for text in version.texts for line in text.split("\n")] for version in (old, new)
    )
    lines = list(difflib.unified_diff(before, after, n=1, lineterm=""))[3:]
    return ("…" if line.startswith("@@") else line for line in lines)


def _changes(old: Version, new: Version) -> Iterator[str]:
    """The changes that a diff of the cell's text may not show."""
    for name, value in new.settings.items():
        follows = name == "the launch" and old.arrays != new.arrays
        if old.settings.get(name, value) != value and not follows:
            yield shortened(f"{name}: {old.settings[name]} → {value}", _LONGEST_LINE)
    if old.reference != new.reference:
        yield "another reference" if new.reference else "no reference"
    for backend, run in new.runs.items():
        if backend in old.runs and old.runs[backend].device != run.device:
            yield f"{backend}: {run.device}"


def _cell(version: Version, earlier: Sequence[Version], backend: str) -> dict[str, str] | None:
    if (run := version.runs.get(backend)) is None:
        return None
    mark, tone = badge(run.verdict)
    effect, effect_tone = _effect(version, earlier, backend)
    return {
        "time": duration(run.times[-1].median) if run.times else "",
        "verdict": run.verdict,
        "mark": mark,
        "tone": tone,
        "effect": effect,
        "effectTone": effect_tone,
    }


def _is_sound(version: Version, backend: str) -> bool:
    """Whether the run has times and no fault. Where back ends differ, none counts as right."""
    run = version.runs.get(backend)
    differ = any(each.verdict == "differ" for each in version.runs.values())
    return bool(run and run.times and run.verdict != "fail" and not differ)


def _effect(version: Version, earlier: Sequence[Version], backend: str) -> tuple[str, str]:
    """The speed against the last sound version, and its tone. Only a pass is shown as good."""
    run = version.runs[backend]
    if not _is_sound(version, backend):
        reason = "wrong" if run.verdict == "fail" else "results differ"
        return f"{reason}, so not compared" if run.times else "", "plain"
    base = next((each for each in earlier[::-1] if _is_sound(each, backend)), None)
    if base is None:
        return "", "plain"
    old, name = base.runs[backend], f"v{base.number}"
    if base.arrays != version.arrays:
        return f"not comparable with {name}: other shapes or dtypes", "warn"
    if old.device != run.device:
        return f"not comparable with {name}: another device", "warn"
    if run.code is not None and (old.code, base.settings) == (run.code, version.settings):
        return f"same code as {name}", "plain"
    now, then = run.times[-1], old.times[-1]
    ratio = speedup(now.median, then.median)
    if ratio is None or not (_always_quicker(run, old) or _always_quicker(old, run)):
        return f"no clear change from {name}", "plain"
    if any(sum(t.count for t in each.times) == 1 for each in (old, run)):
        return f"{ratio} than {name}, timed once", "plain"
    won = now.median < then.median and run.verdict == "pass"
    return f"{ratio} than {name}", "good" if won else "plain"


def _always_quicker(run: VersionRun, other: VersionRun) -> bool:
    return max(each.high for each in run.times) < min(each.low for each in other.times)
