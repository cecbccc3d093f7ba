"""Runs a script in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

HEAD = "import os, sys, numpy as np, playground as pg\nfrom kernel_text import from_body\n"


def run(script, **environment):
    """The lines that it prints."""
    tests = Path(__file__).parent
    paths = os.pathsep.join([str(tests), str(tests.parent), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-c", HEAD + textwrap.dedent(script)],
        env={**os.environ, "PYTHONPATH": paths, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split("\n")[:-1]
