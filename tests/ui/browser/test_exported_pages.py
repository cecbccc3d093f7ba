"""Exported pages, opened from their files in Chromium."""

import export_cases
import numpy as np
import pytest
from kernel_text import from_body

pytestmark = pytest.mark.slow

QUICK = "shade", "tiles"
NAMES = [
    pytest.param(name, marks=[] if name in QUICK else pytest.mark.exhaustive)
    for name in (*export_cases.TOUR, *export_cases.OTHERS)
    if name not in ("mirror", "compact")  # the order of their threads decides their results
]


class Opened:
    def __init__(self, page):
        self.page, self.status = page, page.locator("p[role=status]")
        self.wait()

    def wait(self):
        self.page.wait_for_selector("main[aria-busy=false]", state="attached")

    def move(self, name, key):
        """Presses a key on a slider, and gives the text of its new value."""
        (slider := self.page.get_by_role("slider", name=name, exact=True)).press(key)
        self.wait()
        return slider.get_attribute("aria-valuetext")

    def result(self, name):
        return self.page.evaluate("name => Array.from(results[name], String).join()", name)


@pytest.fixture
def opened(chromium):
    page, requests, errors = chromium.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def open_file(path, script=""):
        page.add_init_script(script)
        page.goto(path.as_uri())
        return Opened(page)

    yield open_file
    page.close()
    assert (errors, [url for url in requests if not url.startswith(("file:", "data:"))]) == ([], [])


def assert_as_on_sim(page, kernel, arguments, **changes):
    call = kernel.prepare(kernel.bind_arguments(arguments, {}) | changes)
    trial = call.trial("sim")
    trial.upload({name: array.copy() for name, array in call.arrays.items()})
    trial.run()
    for name, expected in trial.download()[0].items():
        texts = page.result(name).split(",")
        if expected.dtype.kind == "f":
            scale = 1e-5 * np.abs(expected).max() if expected.itemsize > 2 else 0
            np.testing.assert_allclose(np.float64(texts), expected.ravel(), rtol=0, atol=scale)
        else:
            assert [*map(int, texts)] == expected.ravel().tolist()


@pytest.mark.parametrize("name", NAMES)
def test_a_page_computes_what_the_simulator_does_and_follows_its_sliders(opened, tmp_path, name):
    kernel, arguments, _ = export_cases.launch(name)
    page = opened(export_cases.export(name, tmp_path / "k.html"))
    assert page.status.inner_text().startswith("Ran ")
    assert_as_on_sim(page, kernel, arguments)
    changes, values = {}, kernel.bind_arguments(arguments, {})
    for slider in page.page.locator("label > span").all_inner_texts():
        text = page.move(slider, "ArrowRight" if slider == "shift" else "ArrowLeft")
        changes[slider] = text == "True" if slider == "flip" else type(values[slider])(text)
        assert changes[slider] != values[slider]
    if changes:
        assert_as_on_sim(page, kernel, arguments, **changes)


def test_a_slider_beyond_what_was_proven_shows_a_fault_and_no_picture(opened, tmp_path):
    kernel, x = from_body("y[i] += x[i + shift]", "x, y, shift=0").over(20), np.arange(21.0)
    page = opened(kernel.export(tmp_path / "k.html", x, np.ones(20)))
    page.move("shift", "ArrowRight")
    page.move("shift", "ArrowRight")
    assert page.status.inner_text() == (
        "No result: line 3, at x[i + shift]: an index is outside x, of shape (21,). It is 21"
    )
    assert page.page.get_by_role("figure").count() == 0
    page.move("shift", "ArrowLeft")
    assert page.result("y") == ",".join(map(str, range(2, 22)))
    assert page.page.get_by_role("img").count() == 1


def test_without_webgpu_the_page_says_so(opened, tmp_path):
    path = export_cases.export("gather", tmp_path / "k.html")
    page = opened(path, "delete Navigator.prototype.gpu")
    assert "this browser has no WebGPU" in page.status.inner_text()
