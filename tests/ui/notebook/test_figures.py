"""Figures in a notebook that has never used pyplot."""

import pytest

SETUP = """
    import playground as pg
    @pg.kernel
    def copy(x, y, N: pg.Comptime[int] = 1):
        y[pg.index()] = x[pg.index()]
    on_sim = copy.on("sim")
"""


@pytest.mark.parametrize("made", ["pg.compare(on_sim, x, y)", "on_sim.tune(x, y, N=[1, 2])"])
def test_a_figure_displays_as_a_picture(notebook, made):
    notebook.run(SETUP)
    notebook.run(f"figure = {made}.figure()")
    notebook.shell.display_formatter.active_types = ["text/plain", "image/png"]
    data, _ = notebook.shell.display_formatter.format(notebook["figure"])
    assert data["image/png"].startswith(b"\x89PNG")
