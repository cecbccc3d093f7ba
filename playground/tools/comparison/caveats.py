"""Notes on the ways in which a verdict can mislead."""

from __future__ import annotations

from collections.abc import Iterator

from playground.runtime.shaders.shader import Shader
from playground.tools.comparison.job import Job
from playground.tools.comparison.report import RunReport
from playground.tools.comparison.running import are_alike, held_expected


def caveats(job: Job, run: RunReport, first: RunReport | None) -> Iterator[str]:
    """`first` is the run that stands in for a missing reference."""
    subject = job.entrant.subject
    label = job.entrant.label or subject.__name__
    if run.verdict == "agree" and first is not None and len(first.outputs) > len(run.outputs):
        for name in first.outputs:
            if name not in run.outputs:
                yield f"{name} is not compared, because {label} does not write it."
    if run.verdict not in ("pass", "agree"):
        return
    for name in sorted(job.expected.keys() & job.read_by_reference):
        before = job.originals[job.storage[name]]
        if before.any() and held_expected(job, name) and are_alike(before, job.expected[name]):
            yield (
                f"{name} held the expected values before the run, so a kernel that does nothing "
                "would pass too. Try it on other values."
            )
    if isinstance(subject, Shader):
        for slot in subject.definition.slots:
            if not slot.used and slot.name in job.storage:
                yield f"{label} never uses {slot.name}."
