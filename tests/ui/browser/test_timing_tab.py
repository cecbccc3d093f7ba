"""The Timing tab under a cell that is edited, with real roofs and real times."""

import re

import pytest

pytestmark = pytest.mark.slow

SETUP = """%load_ext playground
import numpy as np
a, b = np.random.default_rng(0).standard_normal((2, 48, 48), dtype=np.float32)
c = np.empty_like(a)"""

MATMUL = """%%kernel --on cpu --ref "a @ b"
def matmul(a, b, c):
    i, j = index()
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    c[i, j] = total"""

HOSTILE = "<img src=x onerror=window.injected=1>"


def test_the_roofline_and_the_versions_follow_a_cells_edits(notebook, expect):
    notebook.run(SETUP)
    output = notebook.run(MATMUL)
    versions, roofline = (output.get_by_role("region", name=n) for n in ("Versions", "Roofline"))
    chart = roofline.get_by_role("group", name="Roofline of cpu")
    output.get_by_role("tab", name="Timing").click()
    expect(versions).to_contain_text("Edit the cell and run it again")
    roofline.get_by_role("button", name="Measure the roofline").click()
    expect(chart).to_contain_text(re.compile(r"a roof of [\d.,]+ GB/s and [\d.,]+ GFLOP/s"))
    # 2 n^3 operations, on 3 n^2 floats that are asked for n^2 (2 n + 1) times.
    expect(chart).to_contain_text("8.00 FLOP/byte with a perfect cache, or 0.247 with none")
    ring, dot = (circle.bounding_box() for circle in chart.locator("circle").all())
    assert ring["x"] < dot["x"] and ring["y"] + ring["height"] > dot["y"] + dot["height"] / 2

    # The tab stays open, and the roof is known now.
    notebook.run(MATMUL.replace("b[k, j]", f"b[j, k]  # {HOSTILE}"), again=True)
    expect(chart).to_contain_text("It fails, so its speed counts for nothing")
    expect(chart.locator(".kp-cross")).to_be_visible()
    expect(versions.get_by_role("row", name="v2 this run")).to_contain_text(
        "wrong, so not compared"
    )
    versions.get_by_role("button", name="1 line changed in version 2").click()
    expect(versions.get_by_role("region", name="Changes in version 2").locator("div")).to_have_text(
        [
            "for k in range(a.shape[1]):",
            "- total += a[i, k] * b[k, j]",
            f"+ total += a[i, k] * b[j, k] # {HOSTILE}",
            "c[i, j] = total",
        ]
    )
    assert versions.locator("img").count() == 0

    notebook.run(MATMUL.replace("i, j = ", "j, i = "), again=True)
    expect(versions.get_by_role("row", name="v3 this run")).to_contain_text(
        re.compile("pass .*(than|from) v1")
    )
    expect(versions.get_by_role("rowheader")).to_have_text(["v3 this run", "v2", "v1"])
    expect(chart.locator("circle")).to_have_count(2)

    other = notebook.run(MATMUL.replace("matmul", "another"))
    expect(other.get_by_role("tab", selected=True)).to_have_text("Results")
