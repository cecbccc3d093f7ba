"""`pg.animate` in a real JupyterLab, and in a notebook that no page shows."""

import pytest

from benchmarks import lab_driver

pytestmark = pytest.mark.slow

SET_UP = """
import gc, time, weakref, numpy as np, playground as pg
from playground.ui.views.animation import live
live._GRACE = 1.0
u, steps, trouble, rates = np.zeros((4, 8)), 0, "pass", set()
def step(pointer, rate):
    global steps
    exec(trouble)
    steps += 1
    rates.add(rate)
    if pointer.pressed:
        u[pointer.y, pointer.x] = rate
"""
ANIMATE = "pg.animate(step, u, rate=1.0, limits=(0, 2))"
HIDE = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""
COLOUR = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"


def press(output, name):
    output.get_by_role("button", name=name, exact=True).click()


def wait_for_steps(notebook):
    before = notebook.evaluate("steps")
    notebook.wait_until(lambda: notebook.evaluate("steps") > before + 2, "it does not play")


def wait_for_rest(notebook):
    def is_still():
        before = notebook.evaluate("steps")
        notebook.page.wait_for_timeout(400)
        return notebook.evaluate("steps") == before

    notebook.wait_until(is_still, "it goes on playing")


def test_it_follows_the_buttons_the_controls_and_the_pointer(notebook, expect):
    output = notebook.run(SET_UP + ANIMATE)
    wait_for_steps(notebook)
    output.get_by_role("slider", name="rate").press("End")
    picture = output.get_by_role("application")
    picture.click(position={"x": 5, "y": picture.bounding_box()["height"] - 5})
    yellow = [0xFD, 0xE7, 0x25, 0xFF]
    canvas = output.locator("canvas")
    notebook.wait_until(lambda: canvas.evaluate(COLOUR, [0, 3]) == yellow, "nothing was drawn")
    for key in ("ArrowRight", "ArrowUp", "Space"):
        picture.press(key)
    notebook.wait_until(lambda: notebook.evaluate("u[2, 1]") == 2, "the keys did nothing")
    assert notebook.evaluate("[u.sum(), repr(sorted(rates))]") == [4, "[1.0, 2.0]"]

    notebook.page.evaluate(HIDE, True)
    wait_for_rest(notebook)
    notebook.page.evaluate(HIDE, False)
    wait_for_steps(notebook)

    press(output, "Pause")
    press(output, "Reset")
    expect(output.get_by_role("status")).to_have_text("Paused at step 0")
    press(output, "Step")
    expect(output.get_by_role("status")).to_have_text("Paused at step 1")
    assert notebook.evaluate("[steps, u.sum()]") == [1, 0]


def test_an_error_or_an_interrupt_pauses_it(notebook, expect):
    output = notebook.run(SET_UP + ANIMATE)
    notebook.run("trouble = 'print(\"<b>so far</b>\"); 1 / 0'")
    expect(output.get_by_role("alert")).to_contain_text("exec(trouble)")
    expect(output.get_by_role("alert")).to_contain_text("ZeroDivisionError")
    expect(output).to_contain_text("<b>so far</b>")
    notebook.run('trouble = \'open("stuck", "w").close(); time.sleep(999)\'')
    press(output, "Play")
    notebook.wait_for_file("stuck")
    notebook.command("notebook:interrupt-kernel")
    expect(output.get_by_role("alert")).to_have_text("Interrupted.")


def test_nothing_runs_or_is_held_once_its_output_has_gone(notebook, expect):
    cell = "pg.animate(lambda a=np.zeros(2): held.append(weakref.ref(a)), u)"
    alive = "[gc.collect(), len({id(a()) for a in held if a() is not None})][1]"
    notebook.run(SET_UP + "held = []")
    notebook.run(cell)
    output = notebook.run(cell, again=True)
    expect(output.locator("canvas")).to_be_visible()
    assert notebook.evaluate(alive) == 1
    notebook.command("notebook:clear-cell-output")
    notebook.wait_until(lambda: notebook.evaluate(alive) == 0, "its array is still held")

    output = notebook.run(cell)
    expect(output.locator("canvas")).to_be_visible()
    press(output, "Pause")
    # The view says that it leaves, and then answers the roll call as a second view would.
    notebook.page.evaluate("dispatchEvent(new Event('pagehide'))")
    notebook.page.wait_for_timeout(1500)
    assert notebook.evaluate(alive) == 1


def test_with_no_page_a_still_picture_is_saved(tmp_path):
    document = lab_driver.executed(lab_driver.notebook_of(SET_UP + ANIMATE, "steps"), tmp_path)
    (picture,), (count,) = (cell.outputs for cell in document.cells)
    assert "data:image/png" in picture.data["text/html"] and count.data["text/plain"] == "1"
