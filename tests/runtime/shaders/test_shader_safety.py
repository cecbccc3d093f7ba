"""Mistakes in a hand-written shader are errors, and leave the process and the device usable."""

import numpy as np
import pytest

import playground as pg
from playground.devices import registry

Y = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;"


@pytest.fixture
def y(shader):
    yield np.zeros(64, np.uint32)
    after = np.zeros(64, np.uint32)
    shader(Y, "y[i] = i;")(after)
    assert after.tolist() == list(range(64))


@pytest.fixture
def in_browser(wgsl):
    """A browser's compiler has its own words, and refuses some shaders before our checks do."""
    return wgsl.handwritten.features.standard


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(registry.settings, "loop_budget", 1000)


@pytest.mark.parametrize(
    ("body", "marked", "words"),
    [
        (
            "\t/* é漢 */ let 漢é = 1u; y[i] = 漢é + zz;",
            "zz",
            "no definition in scope|unresolved value",
        ),
        (
            "let a = 1.5f * f32(i); y[i] = u32(a + i);",
            "a + i",
            r"(?s)f32(,| and) u32.*Write a cast",
        ),
        ("y[i] = 1u y[i] = 2u;", "y", "expected [`'];[`']"),
        ("y[i] = 1u; /* /* */", "/*", "never closed"),
        ("y[i] = \0;", "\0", "an invisible character"),
    ],
)
def test_a_compile_error_has_its_line_and_column(shader, body, marked, words):
    with pytest.raises(pg.CompileError, match=words) as raised:
        shader(Y, body)
    span = raised.value.span
    assert (span.line, span.text) == (4, marked)
    assert span.column == (body.index(marked) if marked == "/*" else body.rindex(marked))


@pytest.mark.parametrize(
    ("declarations", "body", "size", "words"),
    [
        ("var<workgroup> s: array<u32, 1000000>;", "y[i] = s[i];", 64, "take 4,000,000 bytes"),
        ("", "y[i] = 1;", "64, 64", "4,096 threads"),
        (
            "",
            "const N = 1 << 24; var a: array<u32, N>; a[i] = 1; y[i] = a[y[0]];",
            64,
            "each thread",
        ),
        ("var<private> a: array<u32, 9000000>;", "a[i] = 1; y[i] = a[y[0]];", 64, "each thread"),
    ],
)
def test_limits(shader, y, in_browser, declarations, body, size, words):
    too_long = in_browser and "array" in declarations + body
    error, words = (pg.CompileError, "less than 65536") if too_long else (pg.LaunchError, words)
    with pytest.raises(error, match=words):
        shader(Y + declarations, body, size).grid(1)(y)


def test_too_many_workgroups(shader, y):
    with pytest.raises(pg.LaunchError, match="65,536 workgroups along y"):
        shader(Y, "y[0] = 1;").grid(1, 65_536)(y)


def test_textures_and_missing_entry_points(shader):
    with pytest.raises(pg.CompileError, match="no textures"):
        shader(
            Y + "@group(0) @binding(1) var t: texture_2d<u32>;", "y[i] = textureDimensions(t).x;"
        )
    with pytest.raises(pg.CompileError, match="no compute entry point"):
        shader("fn main() {}")


def test_a_shader_that_crashes_the_compiler(shader, y, in_browser):
    words = "depth" if in_browser else "crashes the shader compiler"
    with pytest.raises(pg.CompileError, match=words):
        shader(Y, f"y[i] = i{'+i' * 90_000};")(y)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[i + 1u] = 1u;", "index 64 is outside y, which has length 64"),
        ("y[i32(i) - 1] += 1u;", "index -1 is outside y,"),
        ("y[arrayLength(&y) - y[0] - i]++;", "index 64 is outside y,"),
        (
            "tile[1][i / 21u].x = 1.0; y[i] = 1u;",
            r"index 3 is outside tile\[1\], which has length 3",
        ),
        ("atomicAdd(&s.bins[i], 1u); y[i] = 1u;", "index 63 is outside s.bins,"),
    ],
)
def test_a_store_outside_its_array_raises(shader, y, body, words):
    declarations = (
        "var<workgroup> tile: array<array<vec2f, 3>, 2>; var<workgroup> s: S; "
        "struct S { n: u32, bins: array<atomic<u32>, 63> }"
    )
    with pytest.raises(pg.BoundsError, match=words) as raised:
        shader(Y + declarations, body).grid(1)(y)
    assert body in raised.value.span.source.line(raised.value.line) and not y.any()


def test_a_read_whose_value_is_discarded_may_be_outside(shader, y):
    shader(Y, "y[i] = select(7u, y[i + 64u], i > 64u);")(y)
    assert y.tolist() == [7] * 64


def test_wild_indices_stay_in_the_array(shader, y):
    other = np.arange(64, dtype=np.uint32)
    k = shader(
        Y + "@group(0) @binding(1) var<storage, read_write> other: array<u32>;",
        "y[i * 50000000u + 64u] = y[i + 4000000000u]; other[i] += 1;",
    )
    k.unchecked()(y, other)
    assert other.tolist() == list(range(1, 65))


@pytest.mark.parametrize(
    "loop",
    [
        "loop { y[i] += 1; if (y[i] == 0) { break; } }",
        "for (var n = 9u; n >= 0; n--) { continue; }",
        "while true { workgroupBarrier(); }",
    ],
)
def test_an_endless_loop_ends(shader, y, small_budget, loop):
    with pytest.raises(pg.KernelError, match="loop budget of 1,000") as raised:
        shader(Y, f"for (var n = 0; n < 2; n++) {{ y[i] = 1; }}\n{loop}").grid(50)(y)
    assert raised.value.line == 5 and not y.any()


@pytest.mark.parametrize(
    ("declarations", "body"),
    [
        ("", "for (var n = 0; n < 3; n++) { workgroupBarrier(); y[i] += 2; }"),
        ("fn add(i: u32) { storageBarrier(); y[i] += 2; }", "while (y0 < 3) { add(i); y0++; }"),
        ("", "while (y0 < 6) { y0++; } for (; y0 > 0; y0--) { workgroupBarrier(); y[i]++; }"),
        (
            "",
            "for (var n = 0; n < 3; n++) { for (var m = i; m < i + 2; m++) { y[i]++; }"
            " workgroupBarrier(); }",
        ),
    ],
    ids=["barrier", "in a helper", "counted by a loop", "around a thread's own"],
)
def test_the_budget_leaves_a_valid_loop_valid(shader, y, declarations, body):
    shader(Y + declarations, f"var y0 = 0; {body}")(y)
    assert y.tolist() == [6] * 64


def test_the_budget_leaves_valid_a_loop_that_only_a_return_leaves(shader, y, in_browser):
    if not in_browser:
        pytest.skip("wgpu refuses such a function itself")
    six = "fn six() -> u32 { var n = 0u; loop { n++; if (n == 6) { return n; } } }"
    shader(Y + six, "y[i] = six();")(y)
    assert y.tolist() == [6] * 64


def test_a_barrier_in_a_loop_of_a_shader_that_fills_workgroup_memory(shader, y, wgsl):
    tile = f"var<workgroup> tile: array<u32, {wgsl.limits().shared_bytes // 4}>;"
    loop = "for (var n = 0; n < 2; n++) { tile[i] += i; workgroupBarrier(); } y[i] = tile[63 - i];"
    shader(Y + tile, loop)(y)
    assert y.tolist() == list(range(126, -1, -2))


def test_a_long_loop_is_right_or_raises(shader, y, small_budget):
    k = shader(Y, "for (var n = 0u; n < 70000 + i; n++) { y[i] = y[i] % 1000003 + 1; }").unchecked()
    if registry.usable("wgsl").handwritten.features.loop_cap:
        with pytest.raises(pg.KernelError, match="loop cap of 65,535"):
            k(y)
    else:
        k(y)
        np.testing.assert_array_equal(y, 70_000 + np.arange(64))


def test_workgroup_memory_starts_as_zeros(shader):
    k = shader(
        Y + "struct S { n: atomic<u32>, rows: array<array<vec2u, 20>, 7> } var<workgroup> s: S;"
        "struct In { @builtin(local_invocation_index) t: u32, @builtin(workgroup_id) g: vec3u }"
        """@compute @workgroup_size(64) fn main(in: In) {
            let seen = s.rows[in.t % 7][19 - in.t % 20].y;
            workgroupBarrier();
            s.rows[in.t % 7][19 - in.t % 20].y = 5; atomicAdd(&s.n, 1u);
            workgroupBarrier();
            y[in.g.x * 64 + in.t] = seen + atomicLoad(&s.n);
        }"""
    )
    y = np.zeros(64 * 500, np.uint32)
    k(y)
    assert (y == 64).all()


def test_subgroups_where_the_adapter_has_them(shader, y):
    text = "enable subgroups;" + Y, "y[i] = subgroupMax(7u + i * 0);"
    if "subgroup" in registry.usable("wgsl")._gpu.driver.adapter.features:
        shader(*text)(y)
        assert (y == 7).all()
    else:
        with pytest.raises(pg.CompileError, match="lacks a feature"):
            shader(*text)
