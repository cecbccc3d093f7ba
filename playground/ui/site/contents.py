"""The files that a learner finds on the site: ours, and the teacher's."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from playground.teaching.materials import copy_notebooks
from playground.ui.site.lite import KERNEL


def gather(files: Path, teachers: Path | None) -> None:
    if teachers:
        shutil.copytree(teachers, files, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    copy_notebooks(files)
    for path in files.rglob("*.ipynb"):
        notebook = json.loads(path.read_bytes())
        notebook["metadata"]["kernelspec"] = KERNEL
        path.write_text(json.dumps(notebook, indent=1))
