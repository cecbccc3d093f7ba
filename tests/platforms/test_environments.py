"""What pip is asked for on each platform, and that CI's other environments are what they claim."""

import platform
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
COLAB = dict(
    line.split("==")
    for line in (ROOT / ".ci" / "colab.txt").read_text("utf-8").splitlines()
    if not line.startswith("#")
)


def allowed(package, system, machine):
    versions = SpecifierSet()
    environment = {"sys_platform": system, "platform_machine": machine}
    for requirement in map(Requirement, PROJECT["dependencies"]):
        applies = requirement.marker is None or requirement.marker.evaluate(environment)
        if applies and canonicalize_name(requirement.name) == canonicalize_name(package):
            versions &= requirement.specifier
    return versions


@pytest.mark.parametrize(
    ("package", "last_with_wheels", "first_without"),
    [
        ("numba", "0.62.1", "0.63.0"),
        ("argon2-cffi-bindings", "25.1.0", "26.1.0"),
        ("nbconvert", "7.17.2", "7.18.0"),
    ],
)
def test_only_an_intel_mac_is_held_to_its_last_wheels(package, last_with_wheels, first_without):
    intel = allowed(package, "darwin", "x86_64")
    assert last_with_wheels in intel and first_without not in intel
    others = [("darwin", "arm64"), ("win32", "AMD64"), ("linux", "x86_64"), ("linux", "aarch64")]
    assert all(first_without in allowed(package, *other) for other in others)


def test_every_version_of_colab_is_allowed():
    assert [name for name in COLAB if COLAB[name] not in allowed(name, "linux", "x86_64")] == []


def test_no_numba_is_allowed_that_is_older_than_the_series_that_is_tested():
    major, minor, _ = map(int, COLAB["numba"].split("."))
    assert f"{major}.{minor - 1}.99" not in allowed("numba", "linux", "x86_64")


@pytest.mark.smoke
@pytest.mark.only_on("colab")
def test_installing_replaced_none_of_colabs_versions():
    assert metadata.version("kernel-playground") == PROJECT["version"]
    assert {name: metadata.version(name) for name in COLAB} == COLAB


@pytest.mark.smoke
@pytest.mark.only_on("aarch64")
def test_kernels_are_compiled_for_aarch64():
    from llvmlite import binding

    from playground.devices.cpu.machine import vector_unit

    assert platform.machine() == "aarch64"
    assert binding.get_process_triple().startswith("aarch64-")
    assert vector_unit() == ("NEON", 4)
