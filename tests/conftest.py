"""Fixtures for all the tests. Nothing here needs Jupyter."""

import gc
import os
import sys
import uuid

import pytest

from playground.devices import registry
from playground.devices.cuda.device import CudaDevice


def pytest_addoption(parser):
    parser.addoption(
        "--exhaustive", action="store_true", help="also run the tests that are too long for CI"
    )
    parser.addoption(
        "--expect-adapter",
        metavar="TEXT",
        help="fail the wgsl tests unless the adapter's name contains this, such as OpenGL",
    )
    parser.addoption(
        "--expect-platform",
        choices=["aarch64", "colab"],
        help="run the tests of the environment that the script of this name in .ci makes",
    )
    parser.addoption(
        "--portable-wgsl",
        action="store_true",
        help="generate WGSL as for an adapter that has no features and whose driver is unknown",
    )
    parser.addoption(
        "--cuda-round-trip",
        action="store_true",
        help="run the cuda tests with no GPU, by compiling the generated CUDA C back to the IR",
    )
    parser.addoption(
        "--lag",
        metavar="MS",
        type=int,
        default=0,
        help="hold back each message to the browser, so that a test that does not wait fails",
    )


def pytest_collection_modifyitems(config, items):
    """A plain `pytest` leaves out the slow tests. Naming tests, by path or by -m, runs them all."""
    is_named = config.args_source is pytest.Config.ArgsSource.ARGS or config.option.markexpr
    for marker, is_wanted in {"slow": is_named, "exhaustive": config.option.exhaustive}.items():
        if not is_wanted:
            config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]
    absent = {d.name for d in registry.DEVICES.values() if d.is_optional and d.unavailable()}
    config.hook.pytest_deselected(items=[item for item in items if backend_of(item) in absent])
    items[:] = [item for item in items if backend_of(item) not in absent]


def pytest_configure(config):
    if config.getoption("--cuda-round-trip"):
        from cuda_round_trip import RoundTripDriver

        registry.DEVICES["cuda"] = CudaDevice(RoundTripDriver)


def backend_of(item):
    given = getattr(getattr(item, "callspec", None), "params", {})
    return given.get("backend") or given.get("each_form")


def pytest_itemcollected(item):
    """Numba takes a third of a second for each kernel, so a test's `cpu` form is slow."""
    if backend_of(item) == "cpu" and not item.get_closest_marker("smoke"):
        item.add_marker("slow")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        if sys.platform == "emscripten":
            pytest.skip(f"Python in a browser has no {mark.args[0]}")
    for mark in item.iter_markers("only_on"):
        (name,) = mark.args
        if item.config.getoption("--expect-platform") != name:
            pytest.skip(f"needs --expect-platform {name}, in the environment of .ci/{name}")


def pytest_collection_finish():
    """Numba keeps millions of objects, and at Python's default pace the collector spends
    a fifth of the run walking them. A test that needs a collection asks for one."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def cache_root(tmp_path_factory):
    """Keeps servers and other fixtures of wide scope out of the user's cache folder."""
    root = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLAYGROUND_CACHE_DIR", str(root))
        yield root


@pytest.fixture(autouse=True)
def cache_folder(cache_root, monkeypatch):
    """A folder for each test, not yet made, so that no test meets another's tuning winners."""
    folder = cache_root / uuid.uuid4().hex
    monkeypatch.setenv("PLAYGROUND_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_recordings():
    """A test that changes how ops are planned must not meet the launches of an earlier plan."""
    if module := sys.modules.get("playground.tensors.recording"):
        module.recordings.clear()
        module.templates.clear()


@pytest.fixture(params=registry.NAMES)
def backend(request):
    """The name of each back end in turn."""
    return usable(request.param, request.config)


@pytest.fixture(params=[*registry.NAMES, "portable wgsl"])
def each_form(request, monkeypatch):
    """The same, and wgsl once more with the code for an adapter that promises nothing."""
    name = usable(request.param.split()[-1], request.config)
    if request.param == "portable wgsl":
        make_portable(monkeypatch.setattr)
    return name


def make_portable(assign=setattr):
    from playground.devices import registry
    from playground.devices.wgsl.codegen.features import Features

    gpu = registry.find("wgsl")._gpu
    assign(gpu, "features", Features(loop_cap=gpu.features.loop_cap))


@pytest.fixture
def wgsl(request):
    """That device, for tests of it alone."""
    return registry.usable(usable("wgsl", request.config))


@pytest.fixture
def both_backends(request):
    """For tests of what happens between back ends."""
    return [usable(name, request.config) for name in ("wgsl", "cpu")]


def usable(name, config):
    if (why := registry.unavailable(name)) is not None:
        if os.environ.get("PLAYGROUND_REQUIRE_ALL") == "1":
            pytest.fail(f"{name} is required, but unavailable: {why}", pytrace=False)
        pytest.skip(f"{name} is unavailable: {why}")
    expected = config.getoption("--expect-adapter")
    if name == "wgsl" and expected and expected not in (found := registry.hardware(name).name):
        pytest.fail(f"The adapter should be {expected}, but is {found}", pytrace=False)
    if name == "wgsl" and config.getoption("--portable-wgsl"):
        make_portable()
    return name
