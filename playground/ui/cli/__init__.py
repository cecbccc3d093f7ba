"""The `playground` command. Each subcommand is a module with an `add_command`."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence

from playground.teaching.materials import copy_notebooks
from playground.ui.cli import bench, doctor, grade, lab, run, site

__all__ = ["copy_notebooks", "main"]


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the terminal
    parser = argparse.ArgumentParser(
        prog="playground", description="Write GPU kernels as Python in a notebook."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for command in (lab, run, site, doctor, grade, bench):
        command.add_command(commands)

    words, for_jupyter = lab.split(sys.argv[1:] if arguments is None else arguments)
    words, for_program = run.split(words)
    passed_on = argparse.Namespace(for_jupyter=for_jupyter, for_program=for_program)
    options = parser.parse_args(words, passed_on)
    status: int = options.run(options)
    return status
