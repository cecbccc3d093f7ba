"""From a Python cell's Source tab to a WGSL cell that runs, in a real JupyterLab."""

import pytest

pytestmark = pytest.mark.slow
SETUP = """
%load_ext playground
import numpy as np
x = np.outer(np.arange(60), np.arange(90)).astype(np.float32)
"""

SCALE = """%%kernel --on wgsl --no-check --ref "alpha * x"
def scale(x, y, alpha=2.0):
    i, j = index()
    y[i, j] = alpha * x[i, j]
"""

CELLS = "jupyterapp.shell.currentWidget.content.model.sharedModel.cells.map(cell => cell.source)"


def test_edit_as_wgsl(notebook, expect, both_backends):
    page = notebook.page
    notebook.run(SETUP)
    output = notebook.run(SCALE)
    notebook.run("later = 1")
    output.get_by_role("tab", name="Source").click()
    output.get_by_role("button", name="Edit as WGSL").click()
    expect(output.get_by_text("The WGSL cell is below this one.")).to_be_visible()
    *_, python, inserted, later = page.evaluate(CELLS)
    assert (python, later) == (SCALE, "later = 1")
    assert inserted == notebook.evaluate("scale.last._report.wgsl_cell()")

    notebook.command("notebook:run-cell")
    shader = page.locator(".jp-Cell.jp-mod-active .jp-OutputArea")
    expect(shader.locator(".kp-badge").first).to_contain_text("pass")
    shader.get_by_role("tab", name="Source").click()
    expect(shader.get_by_role("button", name="Copy")).to_have_count(2)
    expect(shader.get_by_role("button", name="Edit as WGSL")).to_have_count(0)

    # A page without JupyterLab's toolbar gets the cell on the clipboard.
    page.locator('[data-command="notebook:insert-cell-below"]').evaluate_all(
        "buttons => buttons.forEach(button => button.removeAttribute('data-command'))"
    )
    output.get_by_role("button", name="Edit as WGSL").click()
    expect(output.get_by_text("The WGSL cell is copied.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == inserted
