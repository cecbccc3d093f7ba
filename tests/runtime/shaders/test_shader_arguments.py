"""Arguments reach a hand-written shader with WGSL's layout, and results come back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import playground as pg
from playground.devices import registry

X = "@group(0) @binding(0) var<storage> x: array<f32>;"
Y = "@group(0) @binding(1) var<storage, read_write> y: array<f32>;"
DOUBLE = "if (i < arrayLength(&y)) { y[i] = 2 * x[i]; }"


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def of(type, name="x", space="storage"):
    return f"@group(0) @binding(0) var<{space}> {name}: {type};"


def test_any_numbers_comments_aliases_and_constants(shader):
    k = shader("""
        /* /* @compute fn not_this() {} */ var<storage> z: f32; é */
        alias Real = f32; const N = (1u << 3) / 2 - 1; const SIZE = vec2(N + 1, 1u);
        @binding(2000) @group(11) var<storage, read_write> y: array<array<Real, N>>; // y = 1;
        @group(3) @binding(7) var<storage, read> x: array<Real, N * 2,>;
        @group(12) @binding(0) var<storage, read_write> unused: array<u32>;
        @group(12) @binding(1) var picture: texture_2d<f32>;
        @compute @workgroup_size(1) fn earlier() { unused[0] = 1; }
        @workgroup_size(SIZE.x, SIZE.y,) @compute
        fn last(@builtin(local_invocation_index) i: u32,) {
            { var unused = 1; unused = 2; }
            if (i < N) { (y[1])[i] = x[i + N]; }
        }""")
    y = np.zeros((2, 3), np.float32)
    k(floats(6), y)
    assert k.__name__ == "last" and y.tolist() == [[0, 0, 0], [3, 4, 5]]


class Light(NamedTuple):
    colour: tuple
    power: float


@dataclass
class Scene:
    count: int
    light: Light
    turn: np.ndarray
    steps: np.ndarray


def test_the_layout_of_a_uniform_struct(shader):
    k = shader(
        """struct Light { colour: vec3f, power: f32 }
        struct Scene { count: i32, _pad: u32, light: Light,
                       turn: mat3x3f, steps: array<vec3<f32>, 2> }"""
        + of("Scene", "scene", "uniform")
        + Y,
        """y[0] = f32(scene.count); y[1] = scene.light.colour.z; y[2] = scene.light.power;
        y[3] = scene.turn[2][1]; y[4] = scene.steps[1].y;""",
    ).grid(1)
    scene = Scene(-3, Light((1, 2, 7), 0.5), floats(3, 3) + 10, floats(2, 3))
    fields = {"count": -3, "colour": [1, 2, 7], "power": 0.5, "turn": scene.turn}
    for arguments in ({"scene": scene}, {"scene": vars(scene)}, {**fields, "steps": scene.steps}):
        y = np.zeros(5, np.float32)
        k(y=y, **arguments)
        assert y.tolist() == [-3, 7, 0.5, 17, 4]


@pytest.mark.parametrize("space", ["uniform", "storage"])
@pytest.mark.parametrize(
    ("fields", "a", "last"),
    [
        ("@size(20) a: f32, b: f32", 3, "a"),
        ("a: f32, @align(64) b: f32", 3, "a"),
        ("a: mat2x2f, b: f32", floats(2, 2), "a[1][1]"),
    ],
)
def test_layouts_that_opengl_lacks_are_right_or_refused(shader, space, fields, a, last):
    k = shader(f"struct S {{ {fields} }}" + of("S", "s", space) + Y, f"y[0] = s.{last} * s.b;")
    y = floats(1)
    if "OpenGL" in registry.hardware("wgsl").name and ("@" in fields or space == "uniform"):
        with pytest.raises(pg.LaunchError, match="wrong bytes"):
            k(y=y, a=a, b=5)
    else:
        k(y=y, a=a, b=5)
        assert y[0] == 15


def test_an_array_of_structs_is_a_structured_array(shader):
    k = shader(
        "struct P { mass: f32, place: vec3f, hits: atomic<u32> }"
        + of("array<P>", "p", "storage, read_write"),
        "if (i < arrayLength(&p)) { p[i].place *= p[i].mass; atomicAdd(&p[i].hits, i); }",
    )
    p = np.ones(70, [("hits", "u4"), ("place", "f4", 3), ("mass", "f4")])
    p["mass"] = floats(70)
    k(p)
    np.testing.assert_array_equal(p["place"], floats(70, 1).repeat(3, 1))
    np.testing.assert_array_equal(p["hits"], 1 + np.arange(70))
    with pytest.raises(pg.LaunchError, match="need one length"):
        k(mass=floats(3), place=floats(2, 3), hits=np.zeros(3, np.uint32))


def test_a_struct_that_ends_in_an_array(shader):
    k = shader(
        X + "struct Found { count: atomic<u32>, items: array<vec3f> }"
        "@group(1) @binding(0) var<storage, read_write> found: Found;",
        "if (i < arrayLength(&x) && x[i] > 97)"
        "{ found.items[atomicAdd(&found.count, 1u)] = vec3(x[i]); }",
    ).over(100)
    found = {"count": np.zeros((), np.uint32), "items": np.zeros((3, 3), np.float32)}
    k(floats(100), found)
    assert found["count"] == 2 and sorted(found["items"][:, 2]) == [0, 98, 99]


@pytest.mark.parametrize("length", [0, 1, 3, 5])
@pytest.mark.parametrize("case", ["f32", "f16", "vec3f", "struct", "tensor"])
def test_array_length_is_true(shader, case, length):
    if case == "f16" and not registry.usable("wgsl")._gpu.features.float16:
        with pytest.raises(pg.CompileError, match="lacks a feature"):
            shader("enable f16;" + of("array<f16>") + Y, "y[0] = f32(x[0]);")
        return
    declaration, place, x = {
        "f32": (X, "x", floats(length)),
        "f16": ("enable f16;" + of("array<f16>"), "x", floats(length).astype(np.float16)),
        "vec3f": (of("array<vec3f>"), "x", floats(length, 3)),
        "struct": ("struct S { a: vec4f, b: array<f32> }" + of("S"), "x.b", {"b": floats(length)}),
        "tensor": (X, "x", pg.tensor(floats(length), on="wgsl")),
    }[case]
    y = np.full(1, -1, np.float32)
    shader(declaration + Y, f"y[0] = f32(arrayLength(&{place}));").grid(1)(x, y)
    assert y[0] == length


def test_an_empty_launch_runs_nothing(shader):
    assert pg.compare(shader(X + Y, DOUBLE), floats(0), floats(0), ref=floats(0)).ok


@pytest.mark.parametrize("on", ["wgsl", "cpu"])
def test_tensors_and_views(shader, on):
    k = shader(X + Y, DOUBLE)
    t = pg.tensor(floats(10), on=on)
    earlier, out = t + 0, pg.tensor(np.zeros(10, np.float32), on=on)
    k(t + 1, out)
    k(t[:5], t[5:])
    assert out.numpy().tolist() == list(range(2, 22, 2))
    assert t.numpy().tolist() == [0, 1, 2, 3, 4, 0, 2, 4, 6, 8]
    assert earlier.numpy().tolist() == list(range(10))


def test_the_last_word_of_a_narrow_tensor_is_filled_up_with_zeros(shader):
    k = shader(
        "@group(0) @binding(0) var<storage, read> x: array<u32>;  //% holds bool\n" + Y,
        "if (i < 2) { y[i] = f32(countOneBits(x[i])); }",
    )
    y = floats(2)
    k(pg.tensor(floats(5), on="wgsl") < 3, y)
    assert y.tolist() == [3, 0]


def test_any_layout_of_numpy(shader):
    x, y = floats(4, 6).astype(">f4").T, np.zeros((6, 8), np.float32)
    shader(X + Y, DOUBLE)(x, y[:, ::-2])
    np.testing.assert_array_equal(y[:, ::-2], 2 * x)
    assert not y[:, ::2].any()


def test_overrides(shader):
    k = shader(
        Y + "override N = 4u; @id(7) override scale: f32; override twice = 2 * N;"
        "override on = true; var<workgroup> s: array<f32, twice>;",
        "if (on && i < arrayLength(&y)) { y[i] = scale * f32(twice) + s[twice - 1]; }",
        size="N",
    )
    result = pg.compare(k, floats(9), N=2, scale=3, ref=12)
    assert result.ok and result._report.runs[0].launch.startswith("5 workgroups of 2 threads")
    assert pg.compare(k, floats(9), scale=0.5, ref=4).ok
    for wrong in ({"twice": 2.5}, {"N": -1}, {"N": 0}, {"N": 2**40}):
        with pytest.raises(pg.KernelError):
            k(floats(9), scale=1, **wrong)
    assert isinstance(pg.compare(k, floats(9), N=2048, scale=1).runs["wgsl"].error, pg.LaunchError)
    with pytest.raises(pg.LaunchError, match="scale has no value"):
        k(floats(9))


@pytest.mark.parametrize(
    ("type", "value", "words"),
    [
        ("array<f32>", np.zeros(3), r"x = x.astype\(np.float32\)"),
        ("array<i32>", np.arange(3), r"astype\(np.int32\)"),
        ("array<u32>", np.zeros(3, np.int32), "declare it with i32"),
        ("array<vec3f>", floats(3, 4), r"shape \(n, 3\)"),
        ("array<vec4f>", floats(4, 3), r"shape \(n, 4\)"),
        ("array<f32, 4>", floats(5), r"shape \(4,\)"),
        ("f32", floats(2), "one number"),
        ("u32", -1, "does not fit in u32"),
        ("i32", 2**70, "does not fit in i32"),
        ("f32", 1e60, "does not fit in f32"),
        ("i32", 1.5, "is a float"),
        ("f32", "1", "of type str"),
        ("array<f32>", np.ma.masked_all(3, np.float32), "masked"),
    ],
)
def test_a_value_of_another_type_is_refused(shader, type, value, words):
    use = "x[0]" if "array" in type else "x"
    with pytest.raises(pg.LaunchError, match=words) as raised:
        shader(of(type) + Y, f"let v = {use}; y[0] = 1;")(value, floats(1))
    assert raised.value.span.text == "x"


def test_outputs_need_memory_of_their_own(shader):
    k, x = shader(X + Y, DOUBLE), floats(8)
    for arguments in ((x, x), (x[:5], x[3:]), (t := pg.tensor(x, on="wgsl"), t)):
        with pytest.raises(pg.LaunchError, match="overlap in memory"):
            k(*arguments)
    with pytest.raises(pg.LaunchError, match="no memory to write in"):
        k(x, [0.0] * 8)


def test_one_tensor_for_two_inputs(shader):
    k = shader(
        X + Y + "@group(0) @binding(2) var<storage, read_write> z: array<f32>;",
        "if (i < 8) { y[i] = x[i] + z[i]; }",
    )
    t, y = pg.tensor(floats(8), on="wgsl"), floats(8)
    k(t, y, t)
    np.testing.assert_array_equal(y, 2 * floats(8))


@pytest.mark.parametrize(
    ("body", "read", "written"),
    [
        ("y[0] = x[0];", "x", "y"),
        ("y[0] += 1;", "y", "y"),
        ("y[0] = f32(arrayLength(&y) & arrayLength(&x));", "", "y"),
        ("let p = &y[0]; *p = *p + 1;", "y", "y"),
        ("let y = y[0] >= x[0];", "xy", ""),
        ("for (var y = 0; y < 2; y++) { y += 1; } y[0] = 1;", "", "y"),
    ],
)
def test_what_counts_as_read_and_as_written(shader, body, read, written):
    call = shader(X + Y, body).grid(1).prepare({"x": floats(1), "y": floats(1)})
    assert (call.read, call.written) == (set(read), set(written))


def test_default_launches(shader):
    def launch(k, *arguments):
        return pg.compare(k, *arguments)._report.runs[0].launch

    bins = "@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>>;"
    histogram = shader(X + bins, "let b = u32(x[i]) % 2; atomicAdd(&bins[b], 1u);")
    assert launch(histogram, floats(10, 64), np.zeros(2, np.uint32)) == (
        "10 workgroups of 64 threads, to cover x by default"
    )
    picture = shader(
        of("array<vec4f>", "y", "storage, read_write"), "y[id.y * 16 + i].x = 1;", "8, 8"
    )
    assert launch(picture, floats(24, 16, 4)).startswith("2 x 3 workgroups of 8 x 8")
    with pytest.raises(pg.LaunchError, match="not clear how many threads"):
        picture(floats(384, 4))


def test_beside_a_python_kernel(shader):
    @pg.kernel
    def double(x, y):
        i = pg.index()
        y[i] = 2 * x[i]

    candidates = {
        "python": double,
        "wgsl": shader(X + Y, DOUBLE),
        "short": shader(X + Y, DOUBLE).grid(1),
    }
    runs = pg.compare(candidates, floats(70), floats(70), on=["cpu", "wgsl"], check=False).runs
    assert [key for key, run in runs.items() if run.ok] == [
        *(("python", "cpu"), ("python", "wgsl"), ("wgsl", "wgsl"))
    ]
    assert runs["short", "wgsl"].unwritten == 6
    with pytest.raises(pg.LaunchError, match="cannot be checked for races"):
        pg.check(candidates["wgsl"], floats(1), floats(1))
