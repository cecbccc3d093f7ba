"""The earlier versions of each kernel's cell. They hold text and numbers, and no array."""

from __future__ import annotations

from dataclasses import replace

from playground.compiler.diagnostics import Source
from playground.devices import registry
from playground.tools.comparison.experiment import ExperimentOutcome
from playground.tools.comparison.report import Report, RunReport, Version, VersionRun

_MOST_KERNELS, _MOST_VERSIONS = 64, 10
_MOST_TIMES = 3  # of one version, so that one disturbed run is soon forgotten


class History:
    def __init__(self) -> None:
        self._kernels: dict[str, tuple[Version, ...]] = {}  # by name, the last to run last

    def record(self, cell: Source, outcome: ExperimentOutcome) -> tuple[Version, ...]:
        """The kernel's versions, oldest first. The last is that of this outcome."""
        name, new = outcome.report.name, _version(cell, outcome)
        earlier = self._kernels.pop(name, ())
        if earlier and _identity(last := earlier[-1]) == _identity(new):
            runs = {
                backend: replace(run, times=(*last.runs[backend].times, *run.times)[-_MOST_TIMES:])
                if run.times
                else run
                for backend, run in new.runs.items()
            }
            earlier, new = earlier[:-1], replace(new, number=last.number, runs=runs)
        elif earlier:
            new = replace(new, number=earlier[-1].number + 1)
        self._kernels[name] = versions = (*earlier, new)[-_MOST_VERSIONS:]
        if len(self._kernels) > _MOST_KERNELS:
            del self._kernels[next(iter(self._kernels))]
        return versions

    def revise(self, report: Report) -> Report:
        """Gives the report's own version its late run, and the verdicts of a longer check."""
        *earlier, old = report.versions
        runs = {
            run.backend: replace(old.runs.get(run.backend) or _run(run), verdict=run.verdict)
            for run in report.runs
        }
        new = replace(old, runs=runs)
        if kept := self._kernels.get(report.name):
            self._kernels[report.name] = tuple(new if each is old else each for each in kept)
        return replace(report, versions=(*earlier, new))

    def unchanged(self, cell: Source, report: Report) -> Version | None:
        """The last version, if it had this text and these settings."""
        *_, last = self._kernels.get(report.name, (None,))
        same = last and (last.texts, last.settings) == (_texts(cell, report), _settings(report))
        return last if same else None


def _version(cell: Source, outcome: ExperimentOutcome) -> Version:
    report, (setup,) = outcome.report, outcome.setups
    return Version(
        number=1,
        texts=_texts(cell, report),
        settings=_settings(report),
        reference=report.reference_text,
        arrays=tuple(sorted((array.dtype.name, array.shape) for array in setup.originals.values())),
        checked=any(check.result for check in report.checks),
        runs={run.backend: _run(run) for run in report.runs},
    )


def _texts(cell: Source, report: Report) -> tuple[str, ...]:
    helpers = (source for source in report.sources if source.name != cell.name)
    return tuple(source.text.rstrip() for source in (cell, *helpers))


def _settings(report: Report) -> dict[str, str]:
    values = {each.name: each.summary for each in (*report.globals, *report.arguments)}
    return {**values, "the launch": report.runs[0].launch}


def _run(run: RunReport) -> VersionRun:
    code = hash(run.listing.text) if run.listing else None
    return VersionRun(run.device, code, run.verdict, (run.kernel,) if run.kernel else ())


def _identity(version: Version) -> object:
    ran = {backend: (run.device, run.code) for backend, run in version.runs.items()}
    ran.pop(registry.PAGE, None)  # a new run of the cell does not have it yet
    return version.texts, version.settings, version.arrays, ran
