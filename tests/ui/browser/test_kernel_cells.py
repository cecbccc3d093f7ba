"""Real `%%kernel` cells in a real JupyterLab, used as a person would use them."""

import re

import pytest

pytestmark = pytest.mark.slow

SETUP = """
%load_ext playground
import numpy as np
import playground as pg
x = np.arange(1024 * 1024, dtype=np.float32).reshape(1024, 1024)
y = np.zeros_like(x)
"""

DOUBLE = """%%kernel --ref "2 * x"
def double(x, y):
    i, j = index()
    y[i, j] = 2 * x[i, j]
"""

ONE_WRONG = """%%kernel --ref "2 * x"
def nearly(x, y):
    i, j = index()
    y[i, j] = 0 if i == 700 and j == 300 else 2 * x[i, j]
"""

ADJUSTABLE = """%%kernel --on cpu
def shift(x, y, alpha=2.0, STEP: Comptime[int] = 0):
    i, j = index()
    y[i, j] = alpha * x[i + STEP, j] + 1
"""

# The trips are known at the launch, so no loop budget ends this before the interrupt does.
ENDLESS = """%%kernel --on cpu
def slow(x, y, trips=2_000_000_000):
    i, j = index()
    value = x[i, j]
    for _ in range(trips):
        value = sin(value) + 1
    y[i, j] = value
"""

HOSTILE = "<img src=x onerror=window.injected=1><b>$a_b$</b>"


@pytest.fixture(scope="module", autouse=True)
def _arrays(open_notebook):
    open_notebook.run(SETUP)


@pytest.fixture
def run(notebook, expect):
    def run(source):
        output = notebook.run(source)
        expect(output.locator("[aria-busy=false] > .kp-columns")).to_be_visible()
        return output

    return run


def panel(output, title):
    return output.get_by_role("figure", name=title, exact=True)


def point(expect, figure, across, down):
    """Points at a place given in fractions of a panel, and returns the index and the value."""
    canvas = figure.locator("canvas")
    figure.locator("figcaption").hover()
    expect(figure.locator(".kp-reading")).not_to_contain_text("[")
    box = canvas.bounding_box()
    canvas.hover(position={"x": across * box["width"], "y": down * box["height"]})
    expect(figure.locator(".kp-reading[aria-busy=false]")).to_contain_text("[")
    row, column, value = re.search(r"\[(\d+), (\d+)\] (.*)", figure.inner_text()).groups()
    return int(row), int(column), value


def test_a_cell_shows_its_verdicts_and_its_tabs(run, expect, both_backends):
    output = run(DOUBLE)
    for name in both_backends:
        expect(output.get_by_role("row", name=f"pass {name}")).to_contain_text("rtol")
    expect(output.get_by_role("figure")).to_have_count(5)

    output.get_by_role("tab", name="Timing").click()
    timing = output.get_by_role("tabpanel", name="Timing")
    for name in both_backends:
        expect(timing.get_by_role("row", name=name).first).to_contain_text("GB/s")
        expect(timing.get_by_role("row", name=name).last).to_contain_text("0.125 FLOP/byte")
    expect(timing).to_contain_text("baseline")
    expect(output.get_by_role("tabpanel", name="Results")).to_be_hidden()

    output.get_by_role("tab", name="Launch").click()
    expect(output.get_by_role("row", name="x float32 (1024, 1024)")).to_contain_text("notebook")


def test_hover_zoom_and_pan_are_linked_and_exact(run, expect):
    output = run(DOUBLE)
    reference, result = panel(output, "reference"), panel(output, "cpu")
    row, column, value = point(expect, result, 0.3, 0.8)
    assert row > 700 and column < 400
    assert float(value) == 2 * (1024 * row + column)
    expect(reference).to_contain_text(f"[{row}, {column}] {value}")

    for _ in range(4):
        output.get_by_role("button", name="Zoom in").click()
    row, column, _ = point(expect, result, 0.3, 0.8)
    assert 512 < row < 544 and 480 < column < 512
    assert point(expect, reference, 0.3, 0.8)[:2] == (row, column)

    mouse, box = output.page.mouse, reference.locator("canvas").bounding_box()
    mouse.down()
    mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 0.8 * box["height"], steps=4)
    mouse.up()
    moved_row, moved_column, _ = point(expect, result, 0.8, 0.8)
    assert abs(moved_row - row) <= 1 and abs(moved_column - column) <= 1

    output.get_by_role("button", name="Fit").click()
    assert point(expect, result, 0.8, 0.8)[1] > 700
    result.locator("canvas").focus()
    mouse.wheel(0, -100)
    expect(output.get_by_role("button", name="Fit")).to_be_enabled()


def test_jump_to_worst_finds_one_wrong_element(run, expect):
    output = run(ONE_WRONG)
    expect(output.get_by_role("row", name="fail cpu")).to_be_visible()
    error = panel(output, "cpu error")
    expect(error).to_contain_text("1 wrong")
    output.get_by_role("button", name="Jump to worst").click()
    expected = 2 * (1024 * 700 + 300)
    expect(error).to_contain_text(f"[700, 300] ✕ wrong by {expected}")
    expect(panel(output, "cpu")).to_contain_text("[700, 300] 0.0")


def test_pointing_at_a_line_lights_its_counterparts(run, expect, both_backends):
    output = run(DOUBLE)
    output.get_by_role("tab", name="Source").click()
    cell, wgsl, numba = (
        output.get_by_role("region", name=name) for name in ("Cell", "of wgsl", "of cpu")
    )
    cell.locator(".kp-line", has_text="y[i, j] =").hover()
    for generated in (wgsl, numba):
        expect(generated.locator(".kp-lit", has_text="2.0").first).to_be_visible()
    wgsl.locator(".kp-lit", has_text="2.0").first.hover()
    expect(cell.locator(".kp-lit")).to_have_text("y[i, j] = 2 * x[i, j]")

    wgsl.get_by_role("button", name="Copy").click()
    expect(wgsl.get_by_role("button", name="Copied")).to_be_visible()
    copied = output.page.evaluate("navigator.clipboard.readText()")
    assert "@compute" in copied and "fn main" in copied

    numba.get_by_role("button", name=re.compile("assembly", re.IGNORECASE)).click()
    expect(numba.locator(".kp-lines")).to_contain_text(re.compile(r"\.globl|\.text|\.p2align"))


def test_a_control_runs_the_kernel_again_and_writes_nothing_back(notebook, run, expect):
    output = run(ADJUSTABLE)
    result = panel(output, "cpu")
    for key in ("ArrowRight", "ArrowRight"):
        result.locator("canvas").press(key)
    expect(result).to_contain_text("[0, 1] 3.0")

    output.get_by_role("slider").first.press("End")
    expect(output).to_contain_text("with alpha = 4.0")
    expect(result).to_contain_text("[0, 1] 5.0")
    assert notebook.evaluate("float(y[0, 1])") == 3

    output.get_by_label("STEP", exact=True).fill("1")
    notebook.page.keyboard.press("Tab")
    expect(output).to_contain_text("BoundsError")
    output.get_by_role("button", name="Reset").click()
    expect(output).not_to_contain_text("BoundsError")
    expect(result).to_contain_text("1 to 2097151")


def test_a_controls_run_prints_in_the_widget_and_as_text(run, expect):
    output = run(
        "%%kernel --over 1 --partial\n"
        "def say(y, n=1):\n"
        f"    print({HOSTILE!r}, 'n is', n)\n"
        "    y[0, index()] = n\n"
    )
    stdout = output.locator("[data-mime-type='application/vnd.jupyter.stdout']")
    printed = output.get_by_role("region", name="Printed")
    expect(stdout).to_have_text(f"{HOSTILE} n is 1")
    expect(printed).to_have_count(0)

    output.get_by_role("slider").press("End")
    expect(printed.locator("pre")).to_have_text(f"{HOSTILE} n is 8")
    expect(stdout).to_have_text(f"{HOSTILE} n is 1")
    output.get_by_role("tab", name="Timing").click()
    expect(output).to_contain_text("These times include printing.")
    output.get_by_role("button", name="Reset").click()
    expect(printed).to_have_count(0)


def test_hostile_names_stay_text(notebook, run, expect):
    cell = (
        f"%%kernel --ref x + 0 * len({HOSTILE!r})\n"
        "def größe(x, y):\n"
        f"    i, j = index()  # {HOSTILE}\n"
        "    y[i, j] = x[i, j]\n"
    )
    output = run(cell)
    expect(output.locator(".kp-title")).to_contain_text(f"größeagainst x + 0 * len('{HOSTILE}')")
    output.get_by_role("tab", name="Source").click()
    expect(output.get_by_role("region", name="Cell")).to_contain_text(f"# {HOSTILE}")

    compared = run(f"pg.compare({{{HOSTILE!r}: größe, 'plain': größe}}, x, y, ref=x, on=['cpu'])")
    expect(compared.locator(".kp-verdicts")).to_contain_text(HOSTILE)
    for name in ("Source", "Timing", "Launch"):
        compared.get_by_role("tab", name=name).click()
        expect(compared.get_by_role("tabpanel", name=name)).to_contain_text(HOSTILE)
    assert notebook.page.locator(".kp :is(img, mjx-container, b b)").count() == 0
    assert notebook.page.evaluate("window.injected") is None


def test_an_interrupt_ends_a_long_cpu_kernel(notebook, run, expect):
    notebook.run(
        "import threading, time\n"
        "y[:] = 7\n"
        "def announce(until=time.process_time() + 6):\n"
        "    while time.process_time() < until:\n"
        "        time.sleep(0.05)\n"
        "    open('computing', 'w').close()\n"
        "threading.Thread(target=announce, daemon=True).start()"
    )
    output = notebook.start(ENDLESS)
    # Seconds of processor time show that the kernel is past compiling, however busy the machine.
    notebook.wait_for_file("computing")
    notebook.command("notebook:interrupt-kernel")
    notebook.finish()
    expect(output).to_contain_text(re.compile("interrupt", re.IGNORECASE))
    assert notebook.evaluate("bool((y == 7).all())")
    expect(run(DOUBLE).get_by_role("row", name="pass cpu")).to_be_visible()


def test_the_export_buttons_save_a_file_or_say_why_not(notebook, run, expect):
    cell = "%%kernel --on sim --args x[:4, :4], y[:4, :4]\ndef triple(x, y, gain=3.0):\n"
    output = run(f"{cell}    y[index()] = gain * x[index()]")
    with notebook.page.expect_download() as saving:
        output.get_by_role("button", name=".cu").click()
    assert saving.value.suggested_filename == "triple.cu"
    assert "launch_triple(x_array, 16, y_array, 16, 3.0)" in saving.value.path().read_text()

    output = run(f"{cell}    y[index()] = gain\n    print(gain)")
    output.get_by_role("button", name=".html").click()
    expect(output.get_by_role("alert")).to_contain_text("triple prints, so it cannot be exported")
