"""One notebook with every kind of output: in narrow windows, exported, and reopened."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

pytestmark = pytest.mark.slow

FAULTS = Path(__file__).with_name("layout_faults.js").read_text("utf-8").strip().removesuffix(";")
HOSTILE = "<img src=x onerror=window.injected=1>"
SETUP = """%load_ext playground
import numpy as np, playground as pg
square = np.arange(32 * 32, dtype=np.float32).reshape(32, 32)
v = np.arange(64, dtype=np.float32)

@pg.kernel
def shift(x, y, OFFSET: pg.Comptime[int] = 0):
    y[pg.index()] = x[pg.index() + OFFSET]"""
RACE = f"""%%kernel --on cpu,sim --block 16,16 --ref "scale * square.T + (square > 1000)"
def transpose(square, turned, scale=2.0, PAD: Comptime[int] = 0):
    tile = shared((16, 16 + PAD), f32)
    tx, ty = thread_idx.x, thread_idx.y
    tile[ty, tx] = square[global_idx.y, global_idx.x]  # {HOSTILE}
    turned[block_idx.x * 16 + ty, block_idx.y * 16 + tx] = scale * tile[tx, ty]"""
OTHERS = f"""kernels = {{"the_first_attempt": shift, {HOSTILE!r}: shift}}
display(pg.compare(kernels, v, v.copy(), ref=v + (v == 9), on=["sim"]))
display(pg.compare(shift, v, v.copy(), OFFSET=1, on=["sim"]))
t = pg.tensor(square, on="sim")
display(t, t[:3, :16] / 7, t.reshape(-1), t.reshape(2, 16, 32), pg.explain(np.exp(t) + t * 2))
display(shift.on("sim").tune(v, v.copy(), OFFSET=[0, 1]))
pg.sweep(shift, lambda n: (v[:n], v[:n].copy()), sizes=[8, 64], on=["cpu"], ref=lambda x: x)"""
EXERCISE = """%%kernel --on sim --exercise fahrenheit
def to_fahrenheit(celsius, fahrenheit):
    fahrenheit[index()] = celsius[index()]"""
MISTAKE = f"%%kernel --on sim\ndef k(v):\n    v[index()] = oops  # {HOSTILE}"
TEXTS = (
    *("✕ fail", "error: race", "BoundsError", "CompileError", "Not solved yet", "Hint 1 of"),
    *("Tensor float32 (32, 32)", "Bytes moved", "✓ best", "✕ rejected", "host clock", HOSTILE),
    "with scale = 2.0, PAD = 0",
)
PICTURES = {  # and a width that each exceeds
    "Heatmap of turned": 128,
    "Heatmap of fahrenheit": 128,
    "Heatmap: 0 to": 200,
    "exp(t)": 200,
    "Time against": 200,
}


@pytest.fixture(scope="module")
def gallery(open_notebook, expect):
    open_notebook.run(SETUP, again=True)
    open_notebook.run(RACE.replace("tx, ty]", "ty, tx]"))
    open_notebook.run(RACE, again=True)  # so that it has two versions
    for source in (OTHERS, EXERCISE, MISTAKE):
        open_notebook.run(source)
    expect(open_notebook.page.locator(".kp-verdicts")).to_have_count(4)
    return open_notebook


def faults_at_every_width(notebook, root, name):
    page, found = notebook.page, []
    for sidebar, widths in (("open", (960, 700, 480)), ("shut", (480, 700, 960))):
        for width in widths:
            page.set_viewport_size({"width": width, "height": 1200})
            found += [f"{name}, {width} px, sidebar {sidebar}: {each}" for each in faults(root)]
        notebook.command("application:toggle-left-area")
    return found


def faults(root):
    # JupyterLab lays itself out in one frame, and the widget follows in the next.
    root.evaluate(
        "async () => { for (const _ of 'four') await new Promise(requestAnimationFrame) }"
    )
    return root.evaluate(FAULTS)


def test_every_tab_and_output_is_readable_in_a_narrow_window(gallery, expect):
    root, found = gallery.page.locator(".jp-Notebook"), []
    first = root.locator(".kp-stack").first
    ready = {
        "Results": ".kp-columns",
        "Source": ".kp-generated .kp-line",
        "Threads": ".kp-stepper",
        "Timing": ".kp-diff",
        "Launch": ".kp-launch",
    }
    for name, selector in ready.items():
        for tab in root.get_by_role("tab", name=name).all():
            tab.dispatch_event("click")
        if button := {"Threads": "By line", "Timing": "changed in version"}.get(name):
            first.get_by_role("button", name=button).click()
        expect(first.locator(selector).first).to_be_visible()
        expect(root.get_by_text("Loading…")).to_have_count(0)
        found += faults_at_every_width(gallery, root, name)
    assert not found, "\n".join(found)


def check_static_views(root, expect):
    for text in TEXTS:
        expect(root.locator(".jp-OutputArea", has_text=text).first).to_be_visible()
    for name, width in PICTURES.items():
        picture = root.get_by_role("img", name=name).first
        expect(picture).to_be_visible()
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > width
    expect(root.get_by_text("✕ fail").first).to_have_css("color", "rgb(220, 72, 64)")
    expect(root.locator(".kp-grade details pre")).to_be_hidden()
    shown = "".join(root.locator(".jp-OutputArea, .jp-MarkdownOutput").all_inner_texts())
    assert re.findall(r"</?[a-z]\w*[ >]", shown.replace(HOSTILE, "")) == []
    assert root.page.evaluate("window.injected") is None


def check_export(chromium, path, expect):
    context = chromium.new_context(offline=True)
    try:
        page = context.new_page()
        page.goto(path.as_uri())
        check_static_views(page.locator("body"), expect)
        expect(page.get_by_role("heading", name="Notes")).to_be_visible()
        for width in (480, 960):
            page.set_viewport_size({"width": width, "height": 1200})
            assert faults(page.locator("body")) == []
    finally:
        context.close()


@pytest.fixture(scope="module")
def saved(gallery, expect):
    """Saved with a slider moved."""
    page = gallery.page
    page.set_viewport_size({"width": 1400, "height": 1200})
    page.get_by_role("slider").first.press("End")
    expect(page.locator(".kp-changes").first).to_contain_text("with scale = 4.0")
    page.evaluate(
        """() => {
            const {context} = jupyterapp.shell.currentWidget;
            context.model.sharedModel.addCell({cell_type: "markdown", source: "# Notes\\nMine."});
            return context.save();
        }"""
    )
    return nbformat.read(gallery.path, as_version=4)


def test_the_saved_forms_name_the_values_of_their_picture(saved):
    (data,) = (output.data for output in saved.cells[1].outputs)
    for form in ("text/html", "text/plain"):
        assert "with scale = 2.0, PAD = 0" in data[form]
    assert re.search(r'reference"[^>]*></span><div[^>]*>0 to 2047<', data["text/html"])  # a caption


def test_the_export_dialogs_defaults_give_verdicts_and_pictures(
    gallery, saved, chromium, expect, tmp_path
):
    page = gallery.page
    page.get_by_role("menuitem", name="File").click()
    page.get_by_text("Save and Export Notebook As").click()
    page.get_by_role("menuitem", name="HTML", exact=True).click()
    expect(page.get_by_role("dialog").get_by_role("checkbox")).to_be_checked()
    downloads = []
    page.context.on("page", lambda tab: tab.on("download", lambda file: downloads.append(file)))
    page.on("download", lambda file: downloads.append(file))
    page.get_by_role("dialog").locator(".jp-mod-accept").click()
    gallery.wait_until(lambda: downloads, "no file was downloaded")
    downloads[0].save_as(tmp_path / "export.html")
    check_export(chromium, tmp_path / "export.html", expect)


@pytest.mark.parametrize("flags", [[], ["--sanitize-html"]])
def test_nbconvert_gives_them_too(saved, chromium, expect, tmp_path, flags):
    # With the widgets' state, which nbconvert would prefer to their static views.
    spec = "application/vnd.jupyter.widget-view+json"
    state = {saved.cells[1].outputs[0].data[spec].model_id: {}}
    widgets = {spec.replace("view", "state"): {"state": state, "version_major": 2}}
    document = {**saved, "metadata": {**saved.metadata, "widgets": widgets}}
    (tmp_path / "saved.ipynb").write_text(json.dumps(document))
    settings = {"JUPYTER_CONFIG_DIR": str(Path(__file__).parents[3] / "extension")}
    command = [sys.executable, "-B", "-m", "nbconvert", "--to", "html", *flags, "saved.ipynb"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | settings, check=True)
    check_export(chromium, tmp_path / "saved.html", expect)


def test_an_untrusted_notebook_shows_them_at_every_width(gallery, saved, expect):
    document = {**saved, "cells": [*saved.cells, nbformat.v4.new_raw_cell("Changed.")]}
    gallery.path.with_name("received.ipynb").write_text(json.dumps(document))
    gallery.command("docmanager:open", path="received.ipynb", kernelPreference={"canStart": False})
    root = gallery.page.get_by_role("tabpanel", name="received.ipynb")
    check_static_views(root, expect)
    assert root.locator(".jp-RenderedHTML.jp-mod-trusted").count() == 0
    found = faults_at_every_width(gallery, root, "untrusted")
    assert not found, "\n".join(found)
