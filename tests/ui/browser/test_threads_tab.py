"""The checker's findings and the Threads tab, in a real JupyterLab."""

import json
import re

import pytest

pytestmark = pytest.mark.slow

SETUP = """
%load_ext playground
import numpy as np
import playground as pg
v = np.arange(16, dtype=np.float32)
square = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
big = np.ones((1024, 1024), np.float32)
"""

RACE = """%%kernel --on cpu --grid 2 --block 8 --ref "v.reshape(2, 8)[:, ::-1].ravel()"
def flip(v, flipped):
    s = shared(8, f32)
    t = thread_idx.x
    s[t] = v[global_idx.x]  # <img src=x onerror=window.injected=1>
    flipped[global_idx.x] = s[7 - t]
"""

REDUCTION = """%%kernel --on cpu --grid 2 --block 8 --ref "v.reshape(2, 8).sum(1)"
def total(v, sums):
    s = shared(8, f32)
    t = thread_idx.x
    s[t] = v[global_idx.x]
    barrier()
    stride = 4
    while stride > 0:
        if t < stride:
            s[t] += s[t + stride]
        barrier()
        stride //= 2
    if t == 0:
        sums[block_idx.x] = s[0]
"""

TRANSPOSE = """%%kernel --on cpu --block 32,32 --ref square.T
def transpose(square, turned, PAD: Comptime[int] = 0):
    tile = shared((32, 32 + PAD), f32)
    tx, ty = thread_idx.x, thread_idx.y
    tile[ty, tx] = square[global_idx.y, global_idx.x]
    barrier()
    turned[block_idx.x * 32 + ty, block_idx.y * 32 + tx] = tile[tx, ty]
"""

MILLION = """%%kernel --on cpu --ref big.T
def turn(big, out):
    i, j = index()
    out[i, j] = big[j, i]
"""

SLOW = """%%kernel --on cpu --check --ref "big @ big"
def product(big, out):
    i, j = index()
    total = 0.0
    for k in range(1024):
        total += big[i, k] * big[k, j]
    out[i, j] = total
"""


@pytest.fixture(scope="module", autouse=True)
def _arrays(open_notebook):
    open_notebook.run(SETUP)


@pytest.fixture
def threads(notebook, expect):
    def threads(source):
        output = notebook.run(source)
        output.get_by_role("tab", name="Threads").click()
        expect(output.get_by_label("Chosen thread")).to_contain_text("line")
        return output

    return threads


def board(output, title):
    return output.get_by_role("figure", name=title, exact=True)


def labels(cells):
    return cells.evaluate_all("cells => cells.map(cell => cell.ariaLabel)")


def saved_output(notebook):
    notebook.command("docmanager:save")
    outputs = json.loads(notebook.path.read_text("utf-8"))["cells"][-1]["outputs"]
    (shown,) = (output["data"] for output in outputs if "data" in output)
    return "".join(shown["text/plain"]), "".join(shown["text/html"])


def test_clicking_a_race_selects_its_threads_element_and_lines(notebook, expect):
    output = notebook.run(RACE)
    expect(output.locator(".kp-badge")).to_have_text("✕ fail")
    race = output.get_by_role("article").filter(has_text="error: race")
    story = r"Thread (\d) of block 0 writes s\[(\d)\] on line 5, and thread (\d) of block 0 reads"
    writer, element, reader = map(int, re.search(story, race.inner_text()).groups())
    assert writer == element == 7 - reader
    race.get_by_text("threads race for").click()

    expect(output.get_by_role("tab", name="Threads")).to_have_attribute("aria-selected", "true")
    expect(output.locator(".kp-costed .kp-lit th")).to_have_text(["5", "6"])
    expect(output.get_by_label("Chosen element")).to_contain_text("line 6 read by 1 thread")
    assert set(labels(board(output, "Threads").locator("[data-flagged]"))) == {
        f"thread {writer}: writes s[{element}]",
        f"thread {reader}: reads s[{element}]",
    }
    chosen = board(output, "s").get_by_role("gridcell", selected=True)
    expect(chosen).to_have_attribute("aria-label", f"s[{element}]: written")
    assert notebook.page.evaluate("window.injected") is None
    assert all("unsafe" in text and "checking" not in text for text in saved_output(notebook))


def test_stepping_through_a_reduction(threads, expect):
    output = threads(REDUCTION)
    board(output, "Blocks").get_by_role("gridcell", name="block 1").click()
    output.get_by_role("button", name="By line").click()
    cells = board(output, "s").get_by_role("gridcell")
    expect(cells.and_(output.locator("[data-state=unwritten]"))).to_have_count(8)

    slider = output.get_by_role("slider", name="Step")
    for _ in range(11):
        slider.press("ArrowRight")
    expect(cells).to_have_text(["44", "48", "24", "26", "12", "13", "14", "15"])
    expect(output.locator(".kp-stepper")).to_contain_text("line 10: 2 active, 6 masked")
    expect(output.locator("[aria-current=step]")).to_contain_text("s[t] += s[t + stride]")
    masked = board(output, "Threads").locator("[data-state=masked]")
    assert labels(masked) == [f"thread {t}: masked" for t in range(2, 8)]

    board(output, "Threads").get_by_role("grid").press("ArrowRight")
    expect(output.get_by_label("Variables").locator("th + td")).to_have_text(["1", "2"])
    output.get_by_role("button", name="By barrier").click()
    output.get_by_role("button", name="Step forward").click()
    expect(cells.first).to_have_text("92")


def test_a_control_that_pads_the_tile_removes_its_conflict(threads, expect):
    output = threads(TRANSPOSE)
    output.get_by_role("button", name="▲ 32-way").click()
    expect(output.get_by_label("Source and costs")).to_contain_text("4,096, where 128 would do")
    output.get_by_role("spinbutton").fill("1")
    output.get_by_role("spinbutton").press("Enter")
    expect(board(output, "tile")).to_contain_text("(32, 33)")
    expect(output.locator(".kp-costly")).to_have_count(0)


def test_a_million_threads_are_shown_a_window_at_a_time(threads, expect):
    output = threads(MILLION)
    place = output.get_by_label("Go to an index of Threads")
    place.fill("700, 300")
    place.press("Enter")
    expect(board(output, "big").locator("[data-mark]")).to_have_attribute(
        "aria-label", "big[300, 700]: read"
    )
    assert output.get_by_role("gridcell").count() == 3 * 32 * 32


def test_results_come_first_and_an_interrupted_check_says_so(notebook, expect):
    output = notebook.start(SLOW)
    expect(output.get_by_role("progressbar")).to_be_visible()
    expect(output.locator(".kp-badge")).to_have_text("✓ pass")
    output.get_by_role("tab", name="Timing").click()
    notebook.command("notebook:interrupt-kernel")
    notebook.finish()
    expect(output).to_contain_text("KeyboardInterrupt")
    expect(output.get_by_label("Check", exact=True)).to_contain_text("did not finish")
    expect(output.get_by_role("tab", name="Timing")).to_have_attribute("aria-selected", "true")
    assert all("did not finish" in text for text in saved_output(notebook))


FAR_RACE = """%%kernel --on cpu --ref "big"
def far(big, same):
    i, j = index()
    for k in range(12):
        same[i, j] = big[i, j]
    if i == 700 and j == 5:
        same[i, j] = same[i, 6]
"""


def test_a_button_checks_the_rest(notebook, threads, expect):
    output = threads(FAR_RACE)
    state = output.get_by_label("Check", exact=True)
    expect(state).to_contain_text("the first, last and corner blocks among them")
    expect(output.locator(".kp-badge")).to_have_text("✓ pass")
    output.get_by_role("button", name="Check the rest").click()
    expect(state).to_contain_text("unsafe")
    expect(output.locator(".kp-badge")).to_have_text("✕ fail")
    expect(output.get_by_role("button", name="Check the rest")).to_have_count(0)
    output.get_by_role("button", name="Show in Threads").click()
    expect(output.get_by_label("Chosen element")).to_contain_text("same[700, 6]")
    expect(output.get_by_label("Chosen element")).to_contain_text("line 7")
    assert notebook.evaluate("far.last.ok") is False
    assert all("threads race for" in text for text in saved_output(notebook))


def test_cells_run_while_the_rest_is_checked_and_it_can_be_stopped(notebook, expect):
    output = notebook.run(SLOW.replace(" --check", ""))
    output.get_by_role("button", name="Check the rest").click()
    expect(output.get_by_role("progressbar")).not_to_have_attribute("value", "0")
    expect(notebook.run("6 * 7")).to_contain_text("42")
    output.get_by_role("button", name="Stop").click()
    expect(output.get_by_role("button", name="Check the rest")).to_be_enabled()
    expect(output.get_by_label("Check", exact=True)).to_contain_text("partial")
    expect(output.get_by_role("progressbar")).to_have_count(0)


def test_a_trace_shows_its_findings_and_threads(notebook, expect):
    notebook.run(RACE.replace("--on cpu", "--define"))
    output = notebook.run("pg.check(flip, v, v.copy())")
    expect(output.get_by_role("tab")).to_have_text(["Threads"])
    expect(output.get_by_role("article").first).to_contain_text("error")
    expect(output.get_by_label("Chosen thread")).to_contain_text("flipped[0]")


def test_one_of_a_functions_launches_is_chosen(notebook, threads, expect):
    notebook.run(REDUCTION.replace("--on cpu", "--define"))
    notebook.run(RACE.replace("--on cpu", "--define"))
    output = threads("pg.check(lambda v: [k(v, v.copy()) for k in (total, flip, flip)], v)")
    expect(output.locator(".kp-check b").first).to_have_text("launch 2: flip in the simulator")
    expect(output.locator(".kp-pill")).to_have_text(["✕ unsafe"])
    output.get_by_label("Kernel").select_option(label="launch 1: total")
    expect(output.locator(".kp-costed")).to_contain_text("def total")
    output.get_by_label("Kernel").select_option(label="launch 3: flip")
    expect(output.locator(".kp-costed")).to_contain_text("def flip")


def test_one_of_several_kernels_is_chosen(notebook, threads, expect):
    notebook.run(RACE.replace("--on cpu", "--define"))
    mended = RACE.replace("def flip", "def mended").replace(
        "    flipped[", "    barrier(); flipped["
    )
    notebook.run(mended.replace("--on cpu", "--define"))
    output = threads('pg.compare({"good": mended, "bad": flip}, v, v.copy(), on=["cpu"])')
    expect(output.locator(".kp-pill")).to_have_text(["✓ clean", "✕ unsafe"])
    expect(output.locator(".kp-costed")).to_contain_text("def mended")
    output.get_by_label("Kernel", exact=True).select_option(label="bad")
    expect(output.locator(".kp-costed")).to_contain_text("def flip")


def test_an_output_that_its_check_updated_is_closed_when_the_cell_runs_again(notebook, expect):
    models = "list(__import__('ipywidgets').Widget.get_manager_state()['state'])"
    expect(notebook.run(REDUCTION).locator(".kp-pill")).to_have_text("✓ clean")
    model = notebook.evaluate(models)[-1]
    expect(notebook.run(REDUCTION, again=True).locator(".kp-pill")).to_have_text("✓ clean")
    assert model not in notebook.evaluate(models)
