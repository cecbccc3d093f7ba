"""On an NVIDIA card, nvcc's builds of exported programs pass their tests, and wrong ones do not."""

import subprocess

import export_cases
import pytest

from benchmarks import nvcc

pytestmark = [pytest.mark.slow, pytest.mark.needs("processes")]


@pytest.fixture(autouse=True)
def _card():
    if why := nvcc.unavailable():
        pytest.skip(why)


def built_and_run(path):
    program = nvcc.build(path, path.with_suffix(""))
    return subprocess.run([program], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("name", [*export_cases.TOUR, *export_cases.OTHERS])
def test_a_program_passes(tmp_path, name):
    """`mirror` has a race, but within one warp, whose lanes have no branch to part at."""
    ran = built_and_run(export_cases.export(name, tmp_path / "k.cu"))
    assert (ran.returncode, ran.stdout[:6], ran.stderr) == (0, "PASSED", ""), ran.stdout


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("y[i] = alpha", "y[i] = (i == 5 ? 1.0002f : 1.0f) * alpha", "1 of 100 elements differ"),
        ("k[i] + shift;", "k[i] + 4;", "an index is outside x, of shape (10,). It is 10"),
    ],
)
def test_a_planted_mistake_fails(tmp_path, old, new, complaint):
    path = export_cases.export("gather", tmp_path / "k.cu")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    ran = built_and_run(path)
    assert ran.returncode == 1
    assert complaint in ran.stdout + ran.stderr
