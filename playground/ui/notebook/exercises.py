"""The part of a `%%kernel` cell's run that `--exercise` changes."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

from IPython.display import publish_display_data

from playground.compiler.diagnostics import DeviceError, KernelError, LaunchError, Span
from playground.runtime.kernel import Kernel
from playground.teaching import catalogue, grading
from playground.teaching.grading import MIME_TYPE, Grade
from playground.teaching.task import BrokenExercise, Task
from playground.ui.notebook.flags import exercise_name
from playground.ui.notebook.request import CellRequest
from playground.ui.views.grade import bundle

_REFUSED = {
    **dict.fromkeys(("--args", "--zero"), "supplies the arguments"),
    **dict.fromkeys(("--ref", "--partial", "--unordered"), "says what the result must be"),
    **dict.fromkeys(("--rtol", "--atol"), "sets the tolerances"),
    **dict.fromkeys(("--no-check", "--unchecked", "--benign"), "needs the checks"),
}
# By exercise, the name of its latest kernel, which a decorator may have chosen.
ANSWERS: dict[str, str] = {}


def task_for(request: CellRequest) -> Task:
    place = request.flags["--exercise"]
    name = unicodedata.normalize("NFC", place.text)  # an accent may be pasted apart from its letter
    if not re.fullmatch(r"[\w-]+", name):
        raise LaunchError("--exercise takes one name", place, "For example: --exercise double")
    task = catalogue.find(name, place).task
    refused = _REFUSED | {f"--{part}": f"sets the launch's {part}" for part in task.launch}
    if "--lang" in request.flags and request.flags["--lang"].text == "wgsl":
        refused["--lang"] = "needs the simulator, which does not run WGSL"
    for flag, value in request.flags.items():
        if flag in refused:
            raise LaunchError(
                f"{flag} cannot be used here, because the exercise {refused[flag]}",
                value,
                f"Remove {flag}. To experiment, copy the kernel to a cell without --exercise.",
            )
    return task


def launched_as(task: Task, kernel: Kernel) -> Kernel:
    ANSWERS[task.name] = kernel.__name__
    for part, setting in task.launch.items():
        kernel = getattr(kernel, part)(setting)
    return kernel


def graded(task: Task, kernel: Kernel, request: CellRequest) -> Grade:
    if not catalogue.is_marking() and (place := request.page_named()):
        raise LaunchError(
            f"{place.text} cannot be used here, because a grade cannot wait for the page",
            place,
            "Remove it. To try the page's GPU, copy the kernel to a cell without --exercise.",
        )
    # A submission must not fail because the teacher's machine lacks the back end that it names.
    backends = None if catalogue.is_marking() else request.backends()
    grade = grading.grade(task, kernel, backends, None)
    _publish(grade)
    return grade


def report_error(flags: Span, error: Exception) -> None:
    """A cell that raises is still an attempt, and its hints may be just what is needed."""
    name = exercise_name(flags)
    if name is None or isinstance(error, BrokenExercise | DeviceError):
        return
    try:
        task = catalogue.find(name).task
    except KernelError:
        return
    message = error.message if isinstance(error, KernelError) else str(error)
    _publish(Grade(task, None, f"{type(error).__name__}: {message}"))


def _publish(grade: Grade) -> None:
    publish: Any = publish_display_data
    publish({**bundle(grade), MIME_TYPE: grade.record()})
