"""docs/reference/ops.md is what its generator writes, and leaves nothing out."""

import runpy
from pathlib import Path

from playground.compiler.frontend.functions import FUNCTIONS, ON_NUMBERS
from playground.compiler.ir.ops import OPS

DOCS = Path(__file__).parents[2] / "docs"
PAGE = DOCS / "reference" / "ops.md"


def test_the_page_is_current():
    generated = runpy.run_path(str(DOCS / "generate_ops.py"))["page"]()
    assert PAGE.read_text("utf-8") == generated, "run python docs/generate_ops.py"


def test_the_page_has_every_op_and_dotted_function():
    page = PAGE.read_text("utf-8")
    dotted = [f"| `{name}(" for name in (*FUNCTIONS, *ON_NUMBERS) if "." in name]
    assert len(dotted) > 20
    assert [row for row in (*dotted, *(f"| {name} |" for name in OPS)) if row not in page] == []
