"""The JupyterLab extension, in one JupyterLab that all these tests share."""

import json
import re
import shutil
import uuid

import pytest

from benchmarks.lab_driver import executed, notebook_of

pytestmark = pytest.mark.slow

SETUP = """%load_ext playground
import numpy as np, playground as pg
x = np.arange(8, dtype=np.float32)
y = np.zeros_like(x)"""

PARTIAL = """%%kernel --on cpu --grid 100000 --block 256
def wide(x):
    total = x[0] + global_idx.x
"""
RACE = """# 😀 Indented, as if pasted
  %%kernel --on sim --grid 1 --block 8 --check --ref "x[::-1] + (x > 4)"
  def mirror(x, y, alpha=1.0):
  \ts, größe = shared(8, f32), thread_idx.x
  \t"😀"; s[größe] = x[größe]
  \ty[größe] = alpha * s[7 - größe]
  \tif größe < 3:
  \t\tbarrier()"""

TUNED = """@pg.kernel
def copy(x, y, N: pg.Comptime[int] = 1):
    y[pg.index()] = x[pg.index()]
copy.on("sim").tune(x, y, N=[1, 2]);"""

# The form in which version 0.1 stores a result.
EARLIER = {
    "application/vnd.jupyter.widget-view+json": {"model_id": "0" * 32, "version_major": 2},
    "text/html": ['<div class="tex2jax_ignore mathjax_ignore"><div><b>earlier</b> ran</div></div>'],
    "text/plain": ["earlier"],
}


@pytest.fixture(scope="module", autouse=True)
def _arrays(open_notebook):
    open_notebook.run(SETUP, again=True)


@pytest.fixture
def page(notebook):
    """Whatever a test opens is closed again, and nothing may have thrown in the extension."""
    yield notebook.page
    notebook.page.evaluate(
        """async ours => {
            for (const widget of [...jupyterapp.shell.widgets("main")]) {
                if (widget.context?.path === ours) continue;
                await widget.sessionContext?.ready;
                await widget.sessionContext?.shutdown();
                widget.dispose();
            }
            await jupyterapp.commands.execute("docmanager:open", {path: ours});
        }""",
        notebook.path.name,
    )
    assert [stack for stack in notebook.page_errors if "kernel-playground" in (stack or "")] == []


def shown(page):
    """The notebook in front. Versions of JupyterLab hide the others in one of two ways."""
    hidden = ".lm-mod-hidden, [style*='content-visibility: hidden']"
    return page.locator(f".jp-NotebookPanel:not({hidden})")


def edit(page, source):
    """A new last cell, with the cursor at its end."""
    page.evaluate(
        """source => jupyterapp.shell.currentWidget.content.model.sharedModel
            .addCell({cell_type: "code", source}) && null""",
        source,
    )
    editor = shown(page).locator(".cm-content").last
    editor.click()
    page.keyboard.press("ControlOrMeta+End")
    return editor


def press_card(notebook, name):
    """In a new launcher. An older one may still have the card, but hidden and deaf to keys."""
    create = "async () => (await jupyterapp.commands.execute('launcher:create', {cwd: ''})).id"
    launcher = notebook.page.locator(f"[id='{notebook.page.evaluate(create)}']")
    launcher.locator(".jp-LauncherCard:visible", has_text=name).press("Enter")


def test_the_launcher_makes_a_notebook_that_runs(notebook, page, expect):
    press_card(notebook, "Playground")
    expect(shown(page)).to_contain_text("def sigmoid")
    notebook.wait_for_kernel()
    device = page.locator(".kp-device")
    expect(device).to_be_hidden()  # this kernel has not loaded us, though the other has
    notebook.command("notebook:run-all-cells")
    expect(shown(page).locator(".kp-verdicts")).to_contain_text("pass")
    expect(device).to_have_text(re.compile("^(No )?GPU: (?!not)"))
    device.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"cpu: .*\d threads?"))
    page.keyboard.press("Escape")
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(device).to_be_hidden()
    notebook.command("docmanager:open", path=notebook.path.name)
    expect(device).to_be_visible()


def test_the_launcher_opens_the_lessons_and_keeps_a_learners_work(notebook, page, expect):
    folder = notebook.path.with_name("playground-notebooks")
    folder.write_text("in the way")
    press_card(notebook, "GPU Lessons")
    expect(page.get_by_role("dialog")).to_contain_text("is not a folder")
    page.get_by_role("dialog").locator(".jp-Dialog-button").click()
    expect(page.get_by_role("dialog")).to_have_count(0)  # or it would take the next key
    folder.unlink()
    work = folder / "lessons" / "01-threads.ipynb"
    work.parent.mkdir(parents=True)
    work.write_text("my work")
    press_card(notebook, "GPU Lessons")
    expect(page.get_by_role("tab", name="00-start-here.ipynb")).to_be_visible()
    expect(shown(page).get_by_role("heading").first).to_be_visible()
    expect(page.locator(".jp-DirListing")).to_contain_text("01-threads.ipynb")
    assert work.read_text() == "my work"
    assert list(folder.glob("lessons/pictures/*.svg"))


def test_the_lessons_need_a_login_and_stay_where_playground_lab_put_them(chromium, lab_server):
    root, address, token = lab_server.notebooks, lab_server.address, lab_server.token
    context = chromium.new_context()
    (root / "lessons").mkdir()
    (root / "lessons" / "01-threads.ipynb").write_text("my work")
    try:
        assert context.request.post(f"{address}kernel-playground/lessons").status == 403
        assert len(list((root / "lessons").iterdir())) == 1
        reply = context.request.post(f"{address}kernel-playground/lessons?token={token}")
        assert reply.json() == {"path": "lessons/00-start-here.ipynb"}
        assert (root / reply.json()["path"]).is_file()
    finally:
        context.close()
        shutil.rmtree(root / "lessons")


def test_findings_are_underlined_and_explained_until_an_edit(notebook, page, expect):
    notebook.run(RACE)
    marks, tooltip = page.locator(".kp-underline"), page.locator(".cm-tooltip")
    expect(marks).to_have_text(["s[größe]", "s[7 - größe]", "barrier()"])
    expect(marks.first).to_have_css("text-decoration-style", "wavy")
    expect(marks.last).to_have_css("text-decoration-style", "dotted")
    marks.last.hover()
    expect(tooltip).to_contain_text("warning: divergent_barrier")
    shown(page).locator(".jp-InputPrompt").first.click()
    for key, text in [("F8", "error: race"), ("Shift+F8", "warning"), ("F8", "Put a barrier()")]:
        page.keyboard.press(key)
        expect(tooltip).to_contain_text(text)
    page.keyboard.press("Escape")
    expect(tooltip).to_have_count(0)
    page.keyboard.press("F8")
    expect(tooltip).to_have_count(1)
    page.keyboard.type("barrier(); ")
    expect(shown(page)).to_contain_text('"😀"; barrier(); s[größe]')
    expect(marks).to_have_count(0)
    expect(tooltip).to_have_count(0)


def test_a_race_in_cuda_c_is_underlined_where_a_macro_is_used(notebook, page, expect):
    notebook.run("""%%kernel --lang cuda --on sim --grid 1 --block 8 --ref "x[::-1]"
#define BACK(i) s[7 - (i)]
__global__ void mirror_c(const float* x, float* y) {
\t__shared__ float s[8];
\t/* 😀 */ s[threadIdx.x] = x[threadIdx.x];
\ty[threadIdx.x] = BACK(threadIdx.x);
}""")
    marks = shown(page).locator(".cm-content").last.locator(".kp-underline")
    expect(marks).to_have_text(["s[threadIdx.x]", "BACK(threadIdx.x)"])
    marks.last.hover()
    expect(page.locator(".cm-tooltip")).to_contain_text("Put a __syncthreads() between")


def test_an_underline_goes_with_its_output_and_never_marks_newer_text(notebook, page, expect):
    marks = page.locator(".kp-underline")
    wrong = "%%kernel --on sim\ndef k(x, y):\n    y[index()] = oops"
    notebook.run(wrong)
    expect(marks).to_have_text(["oops"])
    notebook.run(wrong.replace("oops", "other"))
    expect(marks).to_have_text(["oops", "other"])
    shown(page).locator(".jp-InputPrompt").last.click()
    for name in ("other", "oops"):  # the first cell's text goes when F8 leaves it
        page.keyboard.press("F8")
        expect(page.locator(".cm-tooltip")).to_have_text([re.compile(name)])
    notebook.command("notebook:clear-all-cell-outputs")
    expect(marks).to_have_count(0)
    waits = "import os, time\nwhile not os.path.exists('edited'): time.sleep(0.05)\ndef"
    output = notebook.start(wrong.replace("def", waits), again=True)
    expect(shown(page).locator(".jp-InputPrompt").last).to_have_text("[*]:")
    shown(page).locator(".cm-content").last.press("#")
    notebook.path.with_name("edited").touch()
    notebook.finish()
    expect(output).to_contain_text("CompileError")
    assert marks.count() == 0


def test_highlighting_follows_the_flag_line(page, expect):
    editor = edit(page, "# note\n%%kernel --ref ' --lang wgsl' --lang wgs")
    page.keyboard.insert_text("\n/* a /* b */ c */ var<private> v: vec2f; // it's")
    keyword = editor.locator("span", has_text=re.compile("^var$"))
    expect(editor).to_contain_text("vec2f")
    assert keyword.count() == 0
    for key in ("ArrowUp", "End", "l"):
        page.keyboard.press(key)
    expect(keyword).to_have_css("font-weight", "700")
    for comment in ("/* a /* b */ c */", "// it's"):
        expect(editor.get_by_text(comment, exact=True)).to_have_css("font-style", "italic")
    page.keyboard.press("Backspace")
    expect(keyword).to_have_count(0)


@pytest.mark.parametrize("magic", ["%%kernel --lang cuda", "%%cuda"])
def test_cuda_cells_are_highlighted_as_cpp(page, expect, magic):
    editor = edit(page, f"{magic}\n#define N 4 // it's\n__global__ void k() {{ /* a */ }}")
    expect(editor.get_by_text("__global__", exact=True)).to_have_css("font-weight", "700")
    expect(editor.get_by_text("#define", exact=True)).to_have_css("font-style", "normal")
    for comment in ("/* a */", "// it's"):
        expect(editor.get_by_text(comment, exact=True)).to_have_css("font-style", "italic")


def test_tab_completes_and_shift_tab_explains(notebook, page, expect):
    # JupyterLab drops a completion that takes a second, which one may on a busy machine.
    def tab_until(locator, text):
        for _ in range(20):
            page.keyboard.press("Tab")
            try:
                return expect(locator).to_contain_text(text, timeout=3000)
            except AssertionError:
                continue
        pytest.fail(f"Tab never gave {text}")

    editor = edit(page, "%%kernel --blo")
    tab_until(page.locator(".jp-Completer:visible").or_(editor).last, "--block")
    page.keyboard.press("Escape")
    editor = edit(page, "%%kernel\ndef k(x):\n    atomic.")
    tab_until(page.locator(".jp-Completer:visible"), "exch")
    page.keyboard.type("ex")
    page.keyboard.press("Enter")
    expect(editor).to_contain_text("atomic.exch")
    page.keyboard.press("Shift+Tab")
    expect(page.locator(".jp-Tooltip")).to_contain_text("stores v in a[index]")
    page.keyboard.press("Escape")


def reopen(notebook, saved, trusted=True):
    name = f"{uuid.uuid4().hex}.ipynb"
    if trusted:  # the server signs what it saves
        notebook.page.evaluate(
            """([path, content]) =>
                jupyterapp.serviceManager.contents.save(path, {type: "notebook", content})""",
            [name, saved],
        )
    else:
        notebook.path.with_name(name).write_text(json.dumps(saved))
    notebook.command("docmanager:open", path=name)
    notebook.wait_for_kernel()
    return notebook.page.get_by_role("tabpanel", name=name)


@pytest.mark.parametrize("trusted", [True, False])
def test_a_notebook_reopens_with_its_results_in_a_new_kernel(notebook, page, expect, trusted):
    notebook.run(TUNED)
    expect(notebook.run(RACE).locator(".kp-verdicts")).to_be_visible()
    saved = page.evaluate("() => jupyterapp.shell.currentWidget.model.toJSON()")
    saved["cells"][0]["outputs"] = [
        {"output_type": "display_data", "data": EARLIER, "metadata": {}}
    ]
    reopened = reopen(notebook, saved, trusted)
    # Once another widget works, the widget manager has had its say on the saved ones.
    notebook.run("import ipywidgets; ipywidgets.Button()")
    expect(reopened.locator(".widget-button")).to_be_visible()
    expect(reopened.locator(".kp-saved")).to_have_count(2 if trusted else 0)
    for text in ("earlier ran", "✕ fail", "error: race"):
        expect(reopened).to_contain_text(text)
    expect(reopened.get_by_role("img", name="Heatmap of y").first).to_be_visible()
    assert not re.search("model not found|Loading widget", reopened.text_content())
    assert reopened.locator("progress").count() == 0


def test_a_widget_reopens_from_its_saved_state(notebook, page, expect, tmp_path):
    saved = executed(notebook_of(SETUP, RACE, PARTIAL), tmp_path)
    for cell in saved.cells:
        cell.metadata.trusted = True
    reopened = reopen(notebook, saved)
    expect(reopened.locator(".kp-verdicts").first).to_contain_text("fail")
    expect(reopened.locator(".kp-tabs").first).to_have_css("display", "flex")
    expect(reopened.locator(".kp-state").last).to_contain_text("partial")
    expect(reopened.locator(".kp-changes").first).to_have_text("with alpha = 1.0")
    expect(reopened.get_by_label("alpha", exact=True).first).to_be_disabled()

    # Only a widget that Python still answers offers to check the rest.
    button = reopened.get_by_role("button", name="Check the rest")
    notebook.run(SETUP)
    notebook.run(PARTIAL)
    expect(reopened.locator(".jp-Cell").last.get_by_text("Check the rest")).to_be_visible()
    expect(button).to_have_count(1)
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(button).to_have_count(0)


@pytest.mark.parametrize("extension", [True, False])
def test_another_page_gets_the_live_widget(notebook, page, lab_server, expect, extension):
    # What `jupyter labextension disable` writes. The server reads it for each new page.
    settings = lab_server.home / "config" / "labconfig" / "page_config.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(json.dumps({"disabledExtensions": {"kernel-playground": not extension}}))
    notebook.run(RACE)
    page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
    other = type(notebook)(page.context.new_page(), notebook.path)
    address = f"{lab_server.address}lab/workspaces/{uuid.uuid4().hex}/tree/{notebook.path.name}"
    try:
        other.page.goto(address)
        other.page.get_by_role("tab", name="Source", exact=True).click()
        expect(other.page.locator(".kp-lines").first).to_contain_text("def mirror")
        expect(other.page.locator(".kp-saved")).to_have_count(0)
        output = other.run(RACE)
        expect(output.locator(".kp-verdicts")).to_contain_text("fail")
        expect(other.page.locator(".kp-underline")).to_have_count(3 if extension else 0)
        assert output.locator(".jp-OutputArea-child").count() == 1
        assert other.page.locator(".kp-device").count() == extension
    finally:
        settings.unlink()
        other.page.close()


def test_the_widget_needs_no_pointer_and_no_colour(notebook, page, expect):
    output = notebook.run(RACE)
    expect(output.locator(".kp-panel").first).to_be_visible()
    expect(output.locator("[aria-busy=true]")).to_have_count(0)
    shades = (
        output.get_by_role("figure", name="sim error")
        .locator("canvas")
        .evaluate(
            """canvas => {
            const row = canvas.getContext("2d").getImageData(canvas.width - 40, 8, 12, 1).data;
            return new Set(row.filter((_, at) => at % 4 === 0)).size;
        }"""
        )
    )
    assert shades == 2, "a wrong element is hatched"
    shown(page).locator(".jp-InputPrompt").last.click()
    name = "() => document.activeElement.ariaLabel ?? document.activeElement.textContent"
    reached = []
    while "alpha" not in reached:
        assert len(reached) < 40, reached
        page.keyboard.press("Tab")
        reached.append(page.evaluate(name).split(":")[0])
    assert {"Show in Threads", "Results", "Jump to worst", "sim error"} <= set(reached)
    expect(output.get_by_role("slider", name="alpha")).to_have_css("outline-style", "solid")
    output.get_by_role("tab", name="Results").press("ArrowRight")
    # The pane has this role only once Python has sent its lines.
    output.locator(".kp-pane").first.get_by_role("group", name="choose a line").press("End")
    expect(output.locator(".kp-pane .kp-spoken").first).to_contain_text("barrier()")
    output.get_by_role("tab", name="Source").press("ArrowRight")
    page.emulate_media(forced_colors="active")
    written = output.locator(".kp-key [data-mark=write]")
    expect(written).to_have_css("background-image", re.compile("gradient"))
    page.emulate_media(forced_colors="none")
