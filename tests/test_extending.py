"""The steps for adding a device, an op and a checker work on a copy of the package."""

import os
import re
import shutil
import subprocess
import sys

from manual import EXTENDING, ROOT, read


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(EXTENDING), re.M | re.S)


def test_the_steps(tmp_path):
    shutil.copytree(ROOT / "playground", tmp_path / "playground")
    for block in blocks("python"):
        (tmp_path / block.split()[1]).write_text(block, "utf-8")
    for block in blocks("diff"):
        header, *lines = block.splitlines(keepends=True)
        file = tmp_path / header.split()[1]
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        text = file.read_text("utf-8")
        assert text.count(old) == 1, block
        file.write_text(text.replace(old, new), "utf-8")

    set_up = ">>> import numpy as np, playground as pg\n"
    (tmp_path / "uses.txt").write_text("\n".join([set_up, *blocks("pycon")]), "utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "doctest", "uses.txt"],
        cwd=tmp_path,
        env=os.environ | {"PLAYGROUND_BACKEND": "sim"},
        capture_output=True,
        text=True,
    )
    assert len(blocks("pycon")) == 4 and done.returncode == 0, done.stdout + done.stderr
