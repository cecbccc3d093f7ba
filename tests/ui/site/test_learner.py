"""What a learner meets on a site with a teacher's files. Python starts as seldom as it can."""

import csv
import json
import os
import re
import time
import zipfile
from dataclasses import replace

import pytest

from benchmarks import site_driver
from benchmarks.lab_driver import notebook_of
from playground.ui import cli

pytestmark = pytest.mark.slow

WEEK = "week 1/Café & co.ipynb"
EXERCISES = """import playground as pg
inputs = lambda rng, n: {"x": rng.random(n, dtype="float32") + 1}
pg.Exercise("twice", inputs=inputs, ref=lambda x: {"y": 2 * x}, sizes=[5])
pg.Exercise("negate", inputs=inputs, ref=lambda x: {"y": -x}, sizes=[5])
EDITION = 1
"""
DATA = {
    "data/latin.csv": b"\xef\xbb\xbfcaf\xe9;1\r\n",
    "data/long.json": b'{"id": 12345678901234567890, "one": 1.0}',
    "data/lines.jsonl": b"{}\n{}\n",
    "data/empty.bin": b"",
}
RACE = """%%kernel --block 8 --on sim
def mirror(y):
    s = shared(8, f32)
    s[thread_idx.x] = 1
    y[global_idx.x] = s[7 - thread_idx.x]
"""
NOTEBOOK = "jupyterapp.shell.currentWidget.content"
STATUS = "jupyterapp.shell.currentWidget.sessionContext.kernelDisplayStatus"
HELP_ON_A_FLAG = """async () => {
    const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
    const request = {code: "%%kernel --block", cursor_pos: 16, detail_level: 0};
    return (await kernel.requestInspect(request)).content.data;
}"""


def answer(exercise, factor):
    body = f"def scale(x, y):\n    i = index()\n    y[i] = {factor} * x[i]"
    return f"%%kernel --exercise {exercise}\n{body}"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    (folder / "week 1" / "data").mkdir(parents=True)
    notebook = notebook_of("%load_ext playground\nimport course\nimport numpy as np")
    (folder / WEEK).write_text(json.dumps(notebook), encoding="utf-8-sig")
    (folder / "week 1" / "course.py").write_text(EXERCISES)
    (folder / "plain.ipynb").write_text(json.dumps(notebook_of("first = 1")))
    for name, data in DATA.items():
        (folder / "week 1" / name).write_bytes(data)
    return folder


@pytest.fixture(scope="module")
def site(build_site, course):
    """It lies within the teacher's folder. Its files are old, so a browser trusts its cache."""
    folder = build_site(course / "site", course)
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - 10**7,) * 2)
    with site_driver.serve(folder) as served:
        yield served
    assert served.other_hosts == []


@pytest.fixture(scope="module")
def page(site, chromium):
    with site.visitor(chromium) as profile:
        page = profile.new_page()
        page.on("dialog", lambda dialog: dialog.accept())  # "Leave the site?"
        yield page


def sources(page, path):
    """The cells of the notebook once it is open, which does not wait for Python."""
    page.wait_for_function(
        """path => {
            const context = window.jupyterapp?.shell.currentWidget?.context;
            return context?.isReady && context.path === path;
        }""",
        arg=path,
    )
    return page.evaluate(f"{NOTEBOOK}.model.sharedModel.cells.map(cell => cell.source)")


def opened(site, page, path):
    page.goto(f"{site.address}lab/index.html?path={path}")
    return sources(page, path)


def edit_and_reload(page, text):
    """In one task of the page, so no autosave comes between."""
    edit = (
        f"text => {{ {NOTEBOOK}.model.sharedModel.cells.at(-1).source = text; location.reload(); }}"
    )
    with page.expect_navigation():
        page.evaluate(edit, text)


def test_a_course_from_its_link_to_its_grades_and_through_a_rebuild(
    site, page, course, build_site, expect, tmp_path, capsys
):
    page.goto(site.address)
    page.get_by_role("link", name="Café & co").click()
    notebook = site_driver.Notebook(page, course / WEEK)
    notebook.wait_for_kernel()
    notebook.run_all()
    for name, data in DATA.items():
        assert notebook.evaluate(f"open({name!r}, 'rb').read().hex()") == data.hex()

    notebook.run("y = np.zeros(8, np.float32)")
    notebook.run(RACE)
    expect(page.locator(".kp-underline")).to_have_text(["s[thread_idx.x]", "s[7 - thread_idx.x]"])
    expect(page.locator(".kp-device")).to_contain_text("GPU")
    assert "--block" in page.evaluate(HELP_ON_A_FLAG)["text/plain"]
    expect(notebook.run(answer("negate", 3))).to_contain_text("Not solved")
    expect(notebook.run(answer("twice", 2))).to_contain_text("Solved")

    notebook.start("while True: pass")
    page.wait_for_function(f"{STATUS} == 'busy'")
    notebook.command("notebook:interrupt-kernel")
    page.get_by_role("button", name="Restart Python").click()
    page.wait_for_function(f"{STATUS} == 'idle'")
    expect(notebook.run(RACE, again=True)).to_contain_text("the one with `%load_ext playground`")

    exercises = course / "week 1" / "course.py"
    exercises.write_text(EXERCISES.replace("EDITION = 1", "EDITION = 2"))
    (course / WEEK).write_text(json.dumps(notebook_of("second = 2")))
    (course / "new.ipynb").write_text(json.dumps(notebook_of("new = 1")))
    build_site(site.folder, course)
    edit_and_reload(page, "last = 1")
    assert sources(page, WEEK)[-2:] == [answer("twice", 2), "last = 1"]
    expect(page.locator(".kp-saved").first).to_contain_text("Saved results. Run the cell")
    expect(page.locator(".jp-OutputArea").nth(4)).to_contain_text("✓ Solved")
    notebook.wait_for_kernel()
    assert notebook.evaluate("__import__('course').EDITION") == 2
    assert page.evaluate("jupyterapp.serviceManager.contents.get('new.ipynb')")["size"] > 0

    page.get_by_role("button", name="Start over").click()
    page.get_by_role("dialog").get_by_role("button", name="Start over").click()
    notebook.wait_until(lambda: sources(page, WEEK) == ["second = 2"], "it did not start over")

    page.get_by_role("button", name="Download my work").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("Zoë O'Neil / 7b")
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_role("button", name="Download").click()
    archive = tmp_path / "class" / download.value.suggested_filename
    download.value.save_as(archive)
    with zipfile.ZipFile(archive) as opened_zip:
        notebooks = [name for name in opened_zip.namelist() if name.endswith(".ipynb")]
    assert notebooks == ["Zoë O'Neil 7b/week 1/Café & co (copy).ipynb"]
    grades = tmp_path / "grades.csv"
    command = ["grade", archive.parent, "--exercises", exercises, "--csv", grades]
    assert cli.main(list(map(str, command))) == 0, capsys.readouterr()
    (row,) = csv.DictReader(grades.read_text("utf-8-sig").splitlines())
    assert (row["submission"], row["learner"]) == ("Zoë O'Neil 7b.zip", "'Zoë O'Neil / 7b")
    assert (row["exercise:twice"], row["exercise:negate"], row["score"]) == ("pass", "fail", "1")
    assert notebook.page_errors == []


def test_two_sites_on_one_host_keep_their_own_work(site, chromium):
    other = replace(site, address=site.address.replace(*site_driver.SUB_PATHS))
    with site.visitor(chromium) as profile:
        page = profile.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        opened(site, page, "plain.ipynb")
        leave = (
            f"url => {{ {NOTEBOOK}.model.sharedModel.cells[0].source = 'mine'; location = url; }}"
        )
        with page.expect_navigation():
            page.evaluate(leave, f"{other.address}lab/index.html?path=plain.ipynb")
        assert sources(page, "plain.ipynb") == ["first = 1"]
        assert opened(site, page, "plain.ipynb") == ["mine"]
        workers = "navigator.serviceWorker.getRegistrations().then(all => all.map(r => r.scope))"
        assert sorted(page.evaluate(workers)) == [site.address, other.address]


def test_a_closing_tab_does_not_replace_what_another_has_saved(site, chromium):
    with site.visitor(chromium) as profile:
        page = profile.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        opened(site, page, "plain.ipynb")
        page.evaluate(
            """content => jupyterapp.serviceManager.contents.save(
                "plain.ipynb", {type: "notebook", format: "json", content})""",
            json.loads(json.dumps(notebook_of("the other tab's"))),
        )
        edit_and_reload(page, "this tab's")
        page.get_by_text("was edited in two tabs").first.wait_for()
        read = """async path => (await jupyterapp.serviceManager.contents.get(
            path, {content: true})).content.cells[0].source"""
        assert page.evaluate(read, "plain.ipynb") == "the other tab's"
        assert page.evaluate(read, "plain (copy).ipynb") == "this tab's"


def test_two_tabs_lose_no_edit_and_no_keystroke(site, chromium, expect):
    def editing(page):
        opened(site, page, "plain.ipynb")
        page.locator(".jp-Cell .cm-content").click()
        return page

    def save(page):
        page.evaluate("jupyterapp.shell.currentWidget.context.save()")

    with site.visitor(chromium) as profile:
        profile.route("**/comlink.worker.*", lambda route: route.abort())  # no Python is needed
        one, other = editing(profile.new_page()), editing(profile.new_page())
        other.evaluate(f"void {NOTEBOOK}.model.sharedModel.addCell({{cell_type: 'markdown'}})")
        other.keyboard.type(" + 2")
        expect(one.locator(".jp-CodeCell .cm-content")).to_have_text("first = 1 + 2")
        one.keyboard.press("End")
        one.keyboard.type(" + 3")
        save(one)
        expect(other.locator(".jp-CodeCell .cm-content")).to_have_text("first = 1 + 2 + 3")

        # Neither autosaves until both have typed.
        for page, text in ((other, " # the other"), (one, " # this")):
            page.evaluate(
                """Object.defineProperty(jupyterapp.shell.currentWidget.context, "canSave",
                    {value: false, configurable: true}) && null"""
            )
            page.keyboard.press("End")
            page.keyboard.type(text)
        save(other)
        one.evaluate("delete jupyterapp.shell.currentWidget.context.canSave")
        one.get_by_text("The other version is in plain (copy).ipynb").first.wait_for()
        one.keyboard.type(" tab goes on")
        save(one)
        stored = """async () => {
            const get = path => jupyterapp.serviceManager.contents.get(path, {content: true});
            const files = (await get("")).content.filter(({name}) => name.startsWith("plain"));
            return Object.fromEntries(await Promise.all(files.map(async ({path}) =>
                [path, (await get(path)).content.cells.map(cell => cell.source)])));
        }"""
        assert one.evaluate(stored) == {
            "plain.ipynb": ["first = 1 + 2 + 3 # this tab goes on", ""],
            "plain (copy).ipynb": ["first = 1 + 2 + 3 # the other", ""],
        }


def test_the_launcher_works_and_only_a_notebook_that_is_shown_starts_python(site, chromium, expect):
    with site.visitor(chromium) as profile:
        page = profile.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{site.address}lab/index.html")
        page.locator(".jp-LauncherCard", has_text="GPU Lessons").click()
        assert sources(page, "lessons/00-start-here.ipynb")[0].startswith("# Start here")
        page.evaluate("jupyterapp.commands.execute('launcher:create').then(() => {})")
        page.locator(".jp-LauncherCard:visible", has_text="Playground").click()
        editor = page.locator(".jp-NotebookPanel:visible .cm-content", has_text="%%kernel")
        editor.fill("%%kernel --lang wgsl\nvar x = 1;")
        expect(editor.locator("span").get_by_text("var", exact=True)).to_be_visible()

        page.wait_for_timeout(1500)  # JupyterLab stores its layout after a pause
        opened(site, page, "plain.ipynb")
        running = "[...jupyterapp.serviceManager.sessions.running()].map(({name}) => name)"
        tab = page.get_by_role("tab", name="00-start-here.ipynb")
        tab.wait_for()
        page.wait_for_function(f"{running}.includes('plain.ipynb')")
        tab.click()
        page.wait_for_function(f"{running}.includes('00-start-here.ipynb')")
        assert len(page.evaluate(running)) == 2


@pytest.mark.parametrize(
    ("script", "features", "place"),
    [
        ("", r"WebGPU: yes.*JSPI.*: yes", "#gpu, #software"),
        ("delete Navigator.prototype.gpu", r"WebGPU: no.*JSPI.*: yes", "#simulator"),
        ("GPU.prototype.requestAdapter = async () => null", r"WebGPU: no", "#simulator"),
        ("delete WebAssembly.Suspending", r"WebGPU: yes.*JSPI.*: no", "#simulator"),
    ],
)
def test_the_start_page_says_what_the_browser_gives(
    site, chromium, expect, script, features, place
):
    with site.visitor(chromium) as profile:
        page = profile.new_page()
        page.add_init_script(script)
        page.goto(site.address)
        expect(page.locator("#features")).to_have_text(re.compile(features))
        assert page.locator("aside p:visible:has(strong)").count() == 1
        assert page.locator(place).locator("visible=true").count() == 1
        assert page.locator("#more").is_visible() != page.locator("#gpu").is_visible()
