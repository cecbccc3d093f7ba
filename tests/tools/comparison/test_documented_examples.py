"""The examples on the API page run as they are written."""

import re
import runpy
from pathlib import Path


def test_the_api_page(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "api.md").read_text(encoding="utf-8")
    script = tmp_path / "examples.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    assert runpy.run_path(str(script))["result"].ok
