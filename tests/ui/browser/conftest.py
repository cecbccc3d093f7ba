"""Chromium, and a real JupyterLab on loopback for it to drive."""

import os

import pytest

from benchmarks import lab_driver

_LAG = """
    const property = Object.getOwnPropertyDescriptor(WebSocket.prototype, "onmessage");
    Object.defineProperty(WebSocket.prototype, "onmessage", {
        ...property,
        set(handler) { property.set.call(this, event => setTimeout(handler, %d, event)); },
    });
"""


def _missing(what):
    if os.environ.get("PLAYGROUND_REQUIRE_ALL") == "1":
        pytest.fail(f"{what} is missing, and PLAYGROUND_REQUIRE_ALL is set")
    pytest.skip(f"{what} is missing")


@pytest.fixture(scope="module")
def chromium():
    """Playwright holds this thread's event loop, so it must not outlive the tests that use it."""
    if lab_driver.find_chromium() is None:
        _missing("Chromium")
    try:
        from playwright.sync_api import expect
    except ImportError:
        _missing("Playwright")
    expect.set_options(timeout=lab_driver.PATIENCE * 1000)
    with lab_driver.chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def lab_server(chromium):
    with lab_driver.jupyterlab() as lab:
        yield lab


@pytest.fixture(scope="module")
def open_notebook(chromium, lab_server, pytestconfig):
    lag = pytestconfig.getoption("--lag")
    script = _LAG % lag if lag else ""
    with lab_server.open(chromium, lab_server.new_notebook(), script=script) as notebook:
        yield notebook


@pytest.fixture
def notebook(open_notebook):
    """The module's notebook, with no cells left from other tests. The widget must not throw."""
    open_notebook.page.evaluate(
        """() => {
            const cells = jupyterapp.shell.currentWidget.content.model.sharedModel;
            cells.deleteCellRange(1, cells.cells.length);
        }"""
    )
    open_notebook.page_errors.clear()
    yield open_notebook
    # anywidget loads our code from a blob, which tells its errors from JupyterLab's own.
    assert [stack for stack in open_notebook.page_errors if "blob:" in stack] == []


@pytest.fixture(scope="module")
def expect(chromium):
    from playwright.sync_api import expect

    return expect
