"""`playground lab`: a learner's own copy of the notebooks, open in JupyterLab."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from playground.teaching.materials import copy_notebooks

_TOUR = "tour.ipynb"
_LESSONS = Path("lessons", "00-start-here.ipynb")
_COPY_ONLY = "--copy-only"


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "lab",
        help="copy the tours and lessons, and open JupyterLab",
        usage=f"playground lab [DIR] [{_COPY_ONLY} | JupyterLab's options]",
        description="Copy the tours and lessons that DIR lacks into it, and open the first tour.",
        epilog="Options after DIR, such as --no-browser or --port 9000, go to JupyterLab.",
    )
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        type=Path,
        default="playground-notebooks",
        help="default: %(default)s",
    )
    parser.add_argument(_COPY_ONLY, action="store_true", help="do not start JupyterLab")
    parser.set_defaults(run=_run)


def split(words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Our words and JupyterLab's. Left to itself, argparse takes the 9 of `--port 9` for DIR."""
    if not words or words[0] != "lab" or {"-h", "--help", _COPY_ONLY} & set(words):
        return words, []
    end = next((n for n, word in enumerate(words) if word.startswith("-")), len(words))
    return words[:end], words[end:]


def _run(options: argparse.Namespace) -> int:
    folder = options.folder.expanduser().absolute()
    try:
        copied = len(copy_notebooks(folder))
    except OSError as error:
        print(f"Cannot put the notebooks in {folder}: {error.strerror}.", file=sys.stderr)
        print("Name a folder that you can write to: playground lab DIR", file=sys.stderr)
        return 1
    if copied:
        print(f"Copied {copied} file{'s' * (copied > 1)} to {folder}, and overwrote none.")
    else:
        print(f"Keeping your notebooks in {folder}.")
    print(f"The lessons begin at {_LESSONS}.", flush=True)
    if options.copy_only:
        return 0

    from jupyterlab.labapp import LabApp

    launch: Any = LabApp.launch_instance
    settings = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{_TOUR}"]
    launch([*settings, *options.for_jupyter])
    return 0
