"""`export`: its refusals, and its CUDA C programs as our own front end runs them."""

import json
import re
import shutil
import subprocess

import export_cases
import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg
from playground.compiler.cuda_c.tokens import read_source
from playground.programs.program import Program
from playground.tools.export.launch import MOST_BYTES
from playground.tools.export.sliders import MOST_CALLS

SUFFIXES = ".cu", ".wgsl", ".html"
X = np.linspace(0.1, 3, 12, dtype=np.float32)
exhaustive = pytest.mark.exhaustive


@pytest.fixture
def exported(tmp_path):
    def export(suffix, kernel, *args, **keywords):
        return kernel.export(tmp_path / f"k{suffix}", *args, **keywords).read_text("utf-8")

    return export


@pytest.fixture
def run(tmp_path, capsys):
    """A program's status and all that it printed."""

    def run(text, **options):
        (path := tmp_path / "run.cu").write_text(text, "utf-8")
        options = {"backend": "sim", "compiled": False} | options
        status = Program(read_source(path), **options).run().status
        return status, re.sub(r"\d launch.* checked .*\n", "", "".join(capsys.readouterr()))

    return run


def replaced(text, old, new):
    assert text.count(old) == 1
    return text.replace(old, new)


def data_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_kernel_that_prints_is_refused_and_the_old_file_stays(tmp_path, suffix):
    (path := tmp_path / f"k{suffix}").write_text("old")
    with pytest.raises(pg.LaunchError, match="prints, so it cannot be exported"):
        from_body("print(i)\ny[i] = x[i]").export(path, X, X.copy())
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_what_cannot_be_exported_says_why(tmp_path, exported):
    copy, huge = from_body("y[i] = x[i]"), np.broadcast_to(X[0], MOST_BYTES // 4)
    with pytest.raises(pg.LaunchError, match=r"(?s)exported as \.txt.*\.html, \.cu, \.wgsl"):
        exported(".txt", copy, X, X.copy())
    with pytest.raises(pg.LaunchError, match="name first"):
        copy.export(X, X.copy())
    with pytest.raises(pg.LaunchError, match="no threads"):
        exported(".cu", copy, X[:0], X[:0].copy())
    with pytest.raises(pg.LaunchError, match="limit on cuda is 1,024"):
        exported(".cu", from_text("def k(y):\n    y[0] = thread_idx.x")[1, 2048], X.copy())
    with pytest.raises(pg.LaunchError, match="carries up to"):
        exported(".cu", from_body("x[i] += 1", "x"), np.zeros(MOST_BYTES // 4, np.float32))
    for suffix in (".cu", ".html"):
        with pytest.raises(pg.LaunchError, match="carries up to"):
            exported(suffix, copy, huge, np.empty(huge.shape, np.float32))
        with pytest.raises(pg.BoundsError, match=r"x\[12\]"):
            exported(suffix, from_body("y[i] = x[i + 1]").unchecked(), X, X.copy())
    (tmp_path / "folder.wgsl").mkdir()
    for name in ("folder.wgsl", "absent/k.wgsl"):
        with pytest.raises(OSError, match=name.rpartition("/")[2]):
            copy.export(tmp_path / name, X, X.copy())
    assert [each.name for each in tmp_path.iterdir()] == ["folder.wgsl"]


def test_an_output_is_carried_only_if_its_old_values_matter(exported):
    y = np.full(12, 7, np.float32)
    assert "y_before" not in exported(".cu", from_body("y[i] = x[i]"), X, y)
    assert "y_before" in exported(".cu", from_body("if i > 0:\n    y[i] = x[i]"), X, y)
    assert (y == 7).all()


@pytest.mark.slow
def test_the_self_test_passes_and_catches_a_small_error(exported, run):
    kernel = from_body("y[i] = exp(x[i]) * cos(angle / 2)", "x, y, angle=1.0")
    text = exported(".cu", kernel, X, X.copy())
    assert run(text) == (0, "PASSED: y\n")
    status, said = run(replaced(text, "expf(", "(i == 5 ? 1.0002f : 1.0f) * expf("))
    assert status == 1
    assert said.startswith("y: 1 of 12 elements differ. Element 5 is")


@pytest.mark.slow
def test_the_launcher_takes_floats_and_refuses_all_that_was_not_proven(exported, run):
    body = "y[i] = x[k[i]] * sqrt(gain * n) + x[int(where)]"
    kernel, k = from_body(body, "x, k, y, gain=1.0, where=0.0, n=4"), np.arange(12, dtype=np.int32)
    main = """
    int main() {
        float *x, *y;
        int* k;
        cudaMallocManaged(&x, 64), cudaMallocManaged(&y, 64), cudaMallocManaged(&k, 64);
        for (int i = 0; i < 16; i++) x[i] = i + 1, k[i] = 2;
        printf("%d ", launch_kernel(x, 12, k, 12, y, 12, 25.0));
        printf("%g ", y[3]);
        printf("%d ", launch_kernel(x, 11, k, 12, y, 12, 1.0));
        printf("%d ", launch_kernel(x + 1, 12, k, 12, y, 12, 1.0));
        printf("%d ", launch_kernel(x, 12, k, 12, x, 12, 1.0));
        k[7] = -3;
        printf("%d\\n", launch_kernel(x, 12, k, 12, y, 12, 1.0) == cudaErrorAssert);
    }"""
    _, said = run(f"#define NO_SELF_TEST\n{exported('.cu', kernel, X, k, X.copy())}{main}")
    assert said.splitlines() == [
        "0 31 1 1 1 1",
        *["x must have 12 elements, and start at a multiple of 16 bytes"] * 2,
        "x and y must not overlap",
        "line 3, at x[k[i]]: an index is outside x, of shape (12,). It is -3",
    ]


def test_a_float_that_sizes_the_launch_is_not_free(exported):
    kernel = from_body("y[i] = part * gain", "y, part=0.5, gain=2.0")
    kernel = kernel.over(lambda part: int(12 * min(part, 1)))
    assert re.findall(r"(\w+) = \S+ \(free\)", exported(".wgsl", kernel, X.copy())) == []
    assert re.findall(r"double (part|gain)", exported(".cu", kernel, X.copy())) == ["gain"]
    assert data_of(exported(".html", kernel, X.copy()))["compiled"] == ["part"]


def test_a_result_that_rounding_decides_is_not_called_a_pass(exported):
    chaos = from_body("v = x[i] / 4\nfor _ in range(80):\n    v = 3.9 * v * (1 - v)\ny[i] = v")
    text = exported(".cu", chaos, X, X.copy())
    assert "y is not compared" in text
    assert "PASSED" not in text


def test_many_sliders_share_the_calls_and_keep_their_own_values(exported):
    kernel = from_body("y[i] = x[i] + a + b + c", "x, y, a=3, b=500, c=-7")
    data = data_of(exported(".html", kernel, X, X.copy()))
    assert MOST_CALLS / 4 < len(data["launches"]) <= MOST_CALLS
    assert [each["stops"][each["first"]] for each in data["sliders"]] == ["3", "500", "-7"]


def test_a_users_text_stays_text(exported):
    odd = '</script><!-- "??/ */ %s\\'
    kernel = from_body(f"assert x[i] > 0, {odd!r}\ny[i] = 1")
    kernel.__name__ = "<b>\n#error\\"
    page = exported(".html", kernel, X, X.copy())
    assert "<b>" not in page
    assert page.count("</script>") == 2
    assert odd in data_of(page)["launches"][0]["faults"][0][0]
    for suffix in (".cu", ".wgsl"):
        lines = exported(suffix, kernel, X, X.copy()).split("\n")
        assert not [line for line in lines if line.startswith("#error") or line.endswith("\\")]
    assert r"\042\077\077/ */ %s\134" in exported(".cu", kernel, X, X.copy())


def test_a_shader_runs_as_its_description_says(exported, wgsl):
    """The host here knows only what the comment tells it."""
    from wgpu.utils.compute import compute_with_buffers

    kernel, (x, k, y), _ = export_cases.launch("gather")
    text = exported(".wgsl", kernel, x, k, y, 3.0, 2)
    uniforms = bytearray(int(re.search(r"uniform, (\d+) bytes", text)[1]))
    for offset, kind, value in re.findall(r"at (\d+), (\w)32: .* = (\S+)", text):
        uniforms[int(offset) : int(offset) + 4] = np.array(float(value), f"{kind}4").tobytes()
    sizes = [int(size) for size in re.findall(r"storage, (\d+) bytes", text)]
    given = uniforms, x.tobytes().ljust(sizes[0], b"\0"), k.tobytes().ljust(sizes[1], b"\0")
    groups = tuple(map(int, re.search(r"dispatchWorkgroups\((.*?)\)", text)[1].split(",")))
    # This helper binds only storage buffers.
    text = replaced(text, "var<uniform>", "var<storage, read>")
    outputs = compute_with_buffers(
        dict(enumerate(map(memoryview, given))), {3: sizes[2], 4: sizes[3]}, text, n=groups
    )
    assert np.array_equal(np.frombuffer(outputs[3], np.float32), 3 * x[k + 2])
    assert not any(outputs[4])


@exhaustive
@pytest.mark.parametrize("name", [*export_cases.TOUR, *export_cases.OTHERS])
def test_playground_run_passes_each_program(tmp_path, run, name, both_backends):
    text = export_cases.export(name, tmp_path / "k.cu").read_text("utf-8")
    status, said = run(text, compiled=True, backend="sim" if name == "mirror" else "wgsl")
    assert "PASSED" in said
    assert status == (name == "mirror")  # the tour shows a race with it


@exhaustive
@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
@pytest.mark.parametrize("name", [*export_cases.TOUR, *export_cases.OTHERS])
def test_nvcc_builds_each_program(tmp_path, name):
    path = export_cases.export(name, tmp_path / "k.cu")
    subprocess.run(["nvcc", "-Werror=all-warnings", path, "-o", tmp_path / "k"], check=True)
