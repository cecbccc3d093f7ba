"""The kernels behind the products, launched directly: no finding, and right with every choice."""

import itertools

import numpy as np
import oracles
import pytest
from oracles import sample

import playground as pg
from playground import ops
from playground.devices import registry

pytestmark = pytest.mark.slow

OPS = ops.matmul, ops.transpose, ops.conv2d, ops.attention, ops.table_attention
KERNELS = {kernel.__name__: kernel for op in OPS for kernel in op.kernels}


def blank(*shape, dtype=np.float32):
    return np.full(shape, 99, dtype)


def products(name, count, rows, inner, columns, **options):
    a, b = sample((count, rows, inner)), sample((1, inner, columns))
    given = b.mT if name == "matmul_dots" else b
    return name, {"a": a, "b": given, "c": blank(count, rows, columns)} | options, {"c": a @ b}


def attention(depth, columns, **options):
    q, k, v = sample((1, 35, depth)), sample((1, 37, depth)), sample((1, 37, columns), seed=1)
    arguments = {"q": q, "k": k, "v": v, "out": blank(1, 35, columns), "scale": 0.2} | options
    expected = oracles.attention(q, k, v, 0.2, options.get("causal", False))
    return "fused_attention", arguments, {"out": expected}


def cases():
    """A kernel's name, its arguments and its outputs."""
    yield products("matmul_simple", 2, 3, 5, 7)
    yield products("matmul_dots", 2, 11, 173, 3)
    yield products("matmul_tiled", 1, 67, 35, 70)
    yield products("matmul_tiled", 1, 67, 35, 68, WIDTH=4)
    yield products("matmul_lanes", 1, 13, 131, 35, height=7)
    x = sample((2, 7, 5))
    runs = np.add.reduceat(x, [0, 4], axis=1)
    yield "add_parts", {"parts": x, "totals": blank(2, 2, 5)}, {"totals": runs}

    x = sample((2, 3, 35, 37))
    yield "transpose_tiles", {"x": x, "y": blank(2, 37, 3, 35)}, {"y": x.transpose(0, 3, 1, 2)}
    yield "copy_elements", {"x": x[0, 0].T, "y": blank(37, 35)}, {"y": x[0, 0].T}

    x, weight, bias = sample((2, 2, 7, 9)), sample((17, 2, 3, 2)), sample((17,))
    y = oracles.conv2d(x, weight, bias, (2, 1), ((1, 1), (3, 3)), (1, 2))
    options = {"padding": (1, 3), "dilation": (1, 2), "STRIDE": (2, 1)}
    taps = np.pad(weight, [(0, 3), *[(0, 0)] * 3]).reshape(5, 4, 2, 3, 2).transpose(0, 3, 4, 2, 1)
    yield "group_filters", {"weight": weight, "taps": blank(*taps.shape)}, {"taps": taps}
    arguments = {"x": x, "taps": taps, "bias": bias, "y": blank(*y.shape)}
    yield "correlate", arguments | options, {"y": y}

    x, weight, bias = sample((2, 19, 7, 9)), sample((68, 19, 3, 2)) / 4, sample((68,))
    y = oracles.conv2d(x, weight, bias, (2, 1), ((1, 1), (3, 3)), (1, 2))
    arguments = {"x": x, "taps": weight.transpose(2, 3, 1, 0)[None], "bias": bias}
    options = {"y": blank(*y.shape), "padding": (1, 3), "dilation": (1, 2), "stride": (2, 1)}
    yield "correlate_tiled", arguments | options, {"y": y}

    yield "tiled_attention", *attention(19, 5)[1:]
    yield attention(35, 5)
    yield attention(8, 12, causal=True, ALIGNED=True)
    sums, totals = sample((3, 2, 5)), 1 + abs(sample((3, 2, 1)))
    peaks = sample((3, 2, 1), seed=1)
    arguments = {"sums": sums, "norms": np.concatenate([peaks, totals], 2), "out": blank(1, 2, 5)}
    merged = (np.exp(peaks) * sums).sum(0) / (np.exp(peaks) * totals).sum(0)
    yield "merge_attention", arguments, {"out": merged[None]}

    queries, keys = sample((1, 3, 5)), sample((1, 7, 5))
    table = keys @ queries.mT
    arguments = {"queries": queries, "keys": keys, "table": blank(1, 7, 3), "scale": 2.0}
    yield "score_centres", arguments, {"table": 2 * table}
    query_codes, key_codes = sample((1, 35), "u1") % 3, sample((1, 67), "u1") % 7
    v = sample((1, 67, 5))
    out = oracles.softmax_times(table[0].T[query_codes[0]][:, key_codes[0]], v)
    arguments = {"query_codes": query_codes, "key_codes": key_codes, "table": table, "v": v}
    yield "attend_by_table", arguments | {"out": blank(1, 35, 5)}, {"out": out}

    rows = sample((1, 259, 5))
    distances = ((rows[:, :, None] - keys[:, None]) ** 2).sum(3)
    codes, nearest = distances.argmin(2).astype(np.uint8), distances.min(2)
    arguments = {"x": rows.mT, "centres": keys, "codes": 0 * codes, "nearest": blank(1, 259)}
    yield "assign_codes", arguments, {"codes": codes, "nearest": nearest}
    means = np.stack([rows[codes == code].mean(0) for code in range(7)])
    arguments = {"x": rows.mT, "codes": codes, "nearest": nearest, "centres": keys}
    yield "move_centres", arguments, {"centres": means[None]}
    # Only the last row is any distance from the origin, where the search starts.
    rows = rows * (np.arange(259) == 258)[:, None]
    arguments = {"x": rows.mT, "centres": blank(1, 3, 5), "nearest": blank(1, 259)}
    arguments |= {"first": 0, "last": 3, "seed": 0}
    yield "choose_centres", arguments, {"centres": rows[:, [258, 0, 0]]}
    arguments = {"x": queries, "nearest": np.float32([[0, np.inf, 1]]), "y": blank(1, 3, 5)}
    yield "mark_uncoded", arguments, {"y": queries * [[1], [np.nan], [1]]}

    arguments = {"distances": np.float32([0, 1, 2, 3]), "table": np.arange(256, dtype="f4")}
    arguments |= {"cosines": blank(4), "reach": 2.0}
    yield "look_up_cosines", arguments, {"cosines": [0, 128, 255, np.nan]}


KERNELS["look_up_cosines"] = ops.cosine_table(np.eye(2), pairs=1).kernels["look_up_cosines"]
CASES = list(cases())


@pytest.mark.parametrize("setting", [{"COLUMNS": 16}, {"ROWS": 12}, {"WIDTH": 8}, {"WIDTH": 4}])
def test_the_tiled_product_refuses_settings_that_do_not_cover_its_tiles(setting):
    _, arguments, _ = products("matmul_tiled", 1, 5, 8, 6)
    with pytest.raises(pg.KernelError, match=r"(are|is) (4|16)|whole fours"):
        KERNELS["matmul_tiled"].on("sim")(**arguments, **setting)


def test_every_kernel_has_a_case():
    assert {name for name, _, _ in CASES} == set(KERNELS)


@pytest.mark.parametrize(("name", "arguments", "expected"), CASES, ids=[case[0] for case in CASES])
def test_clean_and_right_with_every_choice(name, arguments, expected):
    kernel = KERNELS[name]
    for values in itertools.product(*kernel.choices.values()):
        trace = pg.check(kernel, **arguments, **dict(zip(kernel.choices, values, strict=True)))
        assert not trace.findings, values
        for output, right in expected.items():
            np.testing.assert_allclose(
                trace.outputs[output], right, 1e-5, 5e-5, err_msg=f"{values}"
            )


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
@pytest.mark.parametrize("width", [1, 4])
def test_large_tiles_go_through_the_longest_run_on_a_device(backend, width):
    """An old Mesa would cut the loops short, if it did not unroll the inner ones."""
    random = np.random.default_rng(0)
    a, b = (
        random.integers(-9, 9, s).astype("f4")
        for s in ((1, 259, 8191), (1, 8191, 131 + width // 4))
    )
    c = blank(1, 259, b.shape[2])
    KERNELS["matmul_tiled"].on(backend).unchecked()(a, b, c, WIDTH=width, SPARE=4)
    np.testing.assert_array_equal(c, a @ b)


@pytest.mark.parametrize(("name", "arguments"), [case[:2] for case in CASES])
@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_the_defaults_fit_every_webgpu_device(backend, name, arguments):
    kernel = KERNELS[name].on(backend)
    call = kernel.prepare(kernel.bind_arguments((), arguments))
    assert call.beyond_portable(registry.usable(backend)) == []
