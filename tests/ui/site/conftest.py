"""A site built from this checkout, served on loopback, and Chromium for it."""

import importlib.util
import os

import pytest

from benchmarks import lab_driver, site_driver
from playground.devices.disk import cache_folder

DOWNLOADS = cache_folder()  # the user's own, read before the fixtures move it


def require(what, is_there):
    if not is_there:
        if os.environ.get("PLAYGROUND_REQUIRE_ALL") == "1":
            pytest.fail(f"{what} is missing, and PLAYGROUND_REQUIRE_ALL is set")
        pytest.skip(f"{what} is missing")


@pytest.fixture(scope="session")
def build_site():
    """Call it with a folder, and with the teacher's if there is one."""
    require("The site extra", importlib.util.find_spec("jupyterlite_pyodide_kernel"))
    return lambda folder, contents=None: site_driver.build(folder, contents, DOWNLOADS)


@pytest.fixture(scope="session")
def site_folder(build_site, tmp_path_factory):
    """Built once for all of xdist's workers. Do not change it."""
    from filelock import FileLock

    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    with FileLock(root / "site.lock"):
        if not (root / "site" / "index.html").exists():
            build_site(root / "site")
    return root / "site"


@pytest.fixture(scope="module")
def site(site_folder):
    """The served site. Nothing in the module may ask anything of another host."""
    with site_driver.serve(site_folder) as served:
        yield served
    assert served.other_hosts == []


@pytest.fixture(scope="module")
def launch():
    """`with launch(webgpu=False) as browser`. Playwright allows one at a time in a thread."""
    require("Chromium", lab_driver.find_chromium())
    require("Playwright", importlib.util.find_spec("playwright"))
    from playwright.sync_api import expect

    expect.set_options(timeout=lab_driver.PATIENCE * 1000)
    return site_driver.chromium


@pytest.fixture(scope="module")
def chromium(launch):
    """With WebGPU."""
    with launch() as browser:
        yield browser


@pytest.fixture(scope="module")
def expect(launch):
    from playwright.sync_api import expect

    return expect
