"""`playground grade`: a table and a CSV from a folder of submitted notebooks."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import math
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from playground.teaching.marking.files import Archives

_INTERRUPTED = 130


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "grade",
        help="run submitted notebooks and write their grades",
        description="Run each notebook in DIR, with its sub-folders and zip archives, and grade "
        "its exercises.",
        epilog="This executes learners' code with your rights. docs/how-to/grading.md shows how to "
        "isolate it.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("folder", metavar="DIR", type=_path, help="a folder or a zip archive, which is not changed")
    add("--csv", metavar="FILE.csv", type=_csv, default="grades.csv", help="default: %(default)s")
    add(
        "--exercises",
        metavar="FILE.py",
        type=_path,
        default=os.environ.get("PLAYGROUND_EXERCISES") or None,
        help="the definitions of your own exercises",
    )
    add(
        "--handout",
        metavar="NOTEBOOK",
        type=_path,
        action="append",
        default=[],
        help="count the exercises in this notebook and no others; may be repeated",
    )
    each = "for each notebook (default: %(default)s)"
    add("--timeout", metavar="SECONDS", type=_positive(float), default=300, help=f"time {each}")
    add("--memory", metavar="MB", type=_positive(float), default=2048, help=f"memory {each}")
    add("--jobs", metavar="N", type=_positive(int), default=1, help="notebooks to run at once")
    parser.set_defaults(run=_run)


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()


def _csv(text: str) -> Path:
    if not text.lower().endswith(".csv"):  # so that a slip cannot replace a submission
        raise argparse.ArgumentTypeError(f"the name must end in .csv, unlike {text!r}")
    return _path(text)


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with contextlib.suppress(ValueError):
            if 0 < kind(text) < math.inf:
                return kind(text)
        number = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"give {number} above 0, with no unit, not {text!r}")

    return parse


def _run(options: argparse.Namespace) -> int:
    with contextlib.closing(Archives()) as archives:
        return _grade(options, archives)


def _grade(options: argparse.Namespace, archives: Archives) -> int:
    # The grader takes a while to import, and the other commands do not need it.
    from playground.teaching.marking import sheet
    from playground.teaching.marking.marks import Mark
    from playground.teaching.marking.syllabus import Unusable
    from playground.ui.grader.classwork import Classwork, GradesFile
    from playground.ui.grader.supervisor import Conditions

    conditions = Conditions(options.timeout, options.memory, options.exercises)
    try:
        classwork = Classwork(options.folder, archives, options.handout, conditions)
    except Unusable as error:
        _say(str(error))
        return 2
    record = GradesFile(classwork, options.csv)
    if problem := record.save_so_far():
        _say(f"Cannot write in {options.csv.parent}: {problem}. Choose a place with --csv.")
        return 2

    counted, total, done = classwork.syllabus.counted, len(classwork.marks), itertools.count(1)

    def on_mark(mark: Mark) -> None:
        record.save_so_far()
        _say(f"{next(done)} of {total}: {sheet.printable(mark.submission)}")

    _say(f"Exercises that count: {', '.join(counted)}.")
    interrupted = False
    with _one_interrupt() as ignore_interrupts:
        try:
            classwork.grade(options.jobs, on_mark)
            ignore_interrupts()
        except KeyboardInterrupt:
            interrupted = True
        is_whole = all(mark.score is not None for mark in classwork.marks)
        is_saved, where = record.close(is_whole)
    print(sheet.table(classwork.marks, len(counted), shutil.get_terminal_size((120, 24)).columns))
    print(f"\n{where}")
    return _INTERRUPTED if interrupted else int(not (is_whole and is_saved))


@contextlib.contextmanager
def _one_interrupt() -> Iterator[Callable[[], None]]:
    """A kill or a closed terminal acts as Ctrl-C, and a second one cannot cut the saving short."""
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {n: handler for n in numbers if (handler := signal.getsignal(n)) != signal.SIG_IGN}

    def ignore() -> None:
        for number in before:
            signal.signal(number, signal.SIG_IGN)

    def interrupt(*_: object) -> None:
        ignore()
        raise KeyboardInterrupt

    for number in before:
        signal.signal(number, interrupt)
    try:
        yield ignore
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _say(text: str) -> None:
    with contextlib.suppress(OSError):  # losing the terminal must not end the grading
        print(text, file=sys.stderr, flush=True)
