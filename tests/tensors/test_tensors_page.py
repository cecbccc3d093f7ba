"""The examples on the tensors page run as they are written."""

import re
from pathlib import Path


def test_the_examples():
    page = (Path(__file__).parents[2] / "docs" / "tensors.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["t"].tolist() == [10, 2, 3]
