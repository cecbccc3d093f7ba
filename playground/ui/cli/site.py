"""`playground site`: static files that run the notebooks in a browser."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from playground.ui.site import SiteError


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser("site", help="build a static web site that needs no server")
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--contents", metavar="FOLDER", type=Path)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    from playground.ui.site.build import build_site

    try:
        build_site(options.folder.expanduser().resolve(), options.contents)
    except SiteError as error:
        print(error, file=sys.stderr)
        return 1
    return 0
