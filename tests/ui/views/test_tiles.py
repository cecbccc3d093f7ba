"""Pooling, scales and readings: what the page is told about the arrays."""

import json

import numpy as np
import pytest
from sample_reports import AWKWARD, output, ramp, report, run, spoiled

import playground as pg
from playground.ui.views.heatmaps.palette import CLOSE, INFINITE, NAN, UNWRITTEN, VALUE, WRONG
from playground.ui.views.heatmaps.sheets import (
    Plane,
    difference,
    first_plane,
    first_sheet,
    fit_window,
    make_sheets,
)
from playground.ui.views.heatmaps.tiles import envelope, locate, make_tile, pool, pool_mean
from playground.ui.views.widget.protocol import answer, preview, summarise


def tiles(made, cells=(200, 200), **ranges):
    """The first sheet, a window on it, and its tiles by title."""
    sheet = make_sheets(made)[0]
    window = fit_window(sheet, first_plane(sheet), cells, **ranges)
    return sheet, window, {panel.title: make_tile(sheet, panel, window) for panel in sheet.panels}


def readings(made, index):
    result, _ = answer(made, make_sheets(made), {"kind": "element", "sheet": 0, "index": index})
    return [reading["text"] for reading in result["readings"]]


@pytest.mark.parametrize("steps", [(1, 1), (3, 4), (5, 1), (1, 7), (50, 50)])
def test_pooling_matches_a_loop_over_blocks(steps):
    plane = np.random.default_rng(0).normal(size=(23, 31, 2))[::-1]
    for found, combine in (
        (pool(plane, steps, np.fmax), np.max),
        (pool_mean(plane, steps), np.mean),
    ):
        expected = [
            [
                combine(plane[row : row + steps[0], column : column + steps[1]], axis=(0, 1))
                for column in range(0, 31, steps[1])
            ]
            for row in range(0, 23, steps[0])
        ]
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("index", [(0, 0), (1234, 2345), (4095, 4095)])
def test_one_wrong_element_in_sixteen_million_keeps_its_cell(index):
    reference = np.broadcast_to(np.int8(1), (4096, 4096))
    wrong = spoiled(np.zeros(reference.shape, bool), index, True)
    checked = output(reference[:1, :1], reference[:1, :1])
    checked = type(checked)(reference + wrong, reference, checked.tolerance, wrong, None, 1, index)
    sheet, window, drawn = tiles(report(None, runs=(run("a", {"y": checked}),)))
    [cell] = drawn["a error"].lone_faults()
    assert cell == (index[0] // window.steps[0], index[1] // window.steps[1])
    assert locate(sheet, sheet.panels[1], window, cell) == index


def test_a_wrong_element_outranks_larger_errors_that_are_within_tolerance():
    reference = spoiled(np.full((100, 100), 1e6), (50, 50), 0)
    values = spoiled(reference + 1, (50, 50), 0.001)
    sheet, _, drawn = tiles(report(reference, values), (10, 10))
    codes = drawn["run0 error"].codes
    assert np.argwhere(codes >= WRONG.first).tolist() == [[5, 5]]
    assert codes.min() >= CLOSE.first
    assert (sheet.largest_close, sheet.largest_wrong) == (1, 0.001)


def test_lone_special_elements_keep_their_own_codes():
    reference = ramp(1000, 1000)
    values = spoiled(spoiled(reference, (5, 5), np.nan), (505, 5), -np.inf)
    unwritten = spoiled(np.zeros(reference.shape, bool), (999, 999), True)
    _, _, drawn = tiles(report(reference, values, unwritten=unwritten), (100, 100))
    for title in ("run0", "run0 error"):
        codes = drawn[title].codes
        found = {tuple(cell): codes[tuple(cell)] for cell in np.argwhere(codes >= WRONG.first)}
        assert found == {(0, 0): NAN.code, (50, 0): INFINITE.code, (99, 99): UNWRITTEN.code}


def test_a_nan_that_the_reference_shares_is_not_an_error():
    reference = spoiled(ramp(4, 4), (1, 1), np.nan)
    made = report(reference, spoiled(reference, (3, 3), np.nan))
    _, _, drawn = tiles(made)
    assert np.argwhere(drawn["run0 error"].codes >= WRONG.first).tolist() == [[3, 3]]
    assert readings(made, [1, 1]) == ["NaN", "NaN", "identical"]
    assert readings(made, [3, 3]) == ["15.0", "NaN", "wrong"]


@pg.kernel
def first_half(x, y):
    i = pg.index()
    if i < 4:
        y[i] = x[i] + (1 if i == 2 else 0)


@pytest.mark.parametrize(
    ("partial", "caption", "faults"),
    [(True, "1 wrong", [2]), (False, "1 wrong, 4 never written", [2, 4, 5, 6, 7])],
)
def test_unwritten_elements_are_faults_unless_the_kernel_is_partial(partial, caption, faults):
    result = pg.compare(first_half, ramp(8), ramp(8), ref=ramp(8), on=["cpu"], partial=partial)
    sheet, _, drawn = tiles(result._report)
    assert sheet.panels[-1].caption == caption
    assert (drawn["cpu"].codes == UNWRITTEN.code).sum() == 4
    assert np.flatnonzero(drawn["cpu error"].codes >= WRONG.first).tolist() == faults


def test_panels_share_one_scale_that_a_wild_value_does_not_flatten():
    reference = ramp(10, 10)
    sheet, _, drawn = tiles(report(reference, reference / 2, spoiled(reference, (0, 0), 1e30)))
    assert sheet.ends == ("≤ 0", "≥ 99")
    assert drawn["reference"].codes.max() == VALUE.first + VALUE.count - 1
    assert drawn["run0"].codes[9, 8] == drawn["reference"].codes[4, 9]


def test_readings_are_exact():
    made = AWKWARD["int64"]()
    texts = [str(2**62 + 23), str(2**62 + 24), "wrong by 1", str(2**62 + 23), "identical"]
    assert readings(made, [3, 5]) == texts
    assert readings(report(None, np.float32([0.1])), [0]) == ["0.1"]
    assert readings(AWKWARD["RGB"](), [0, 1, None])[0] == "3, 4, 5"
    lowest, highest = np.array([-(2**63)]), np.array([2**63 - 1])
    assert difference(lowest, highest).tolist() == [2**64 - 1]


def test_a_zoomed_window_holds_the_elements_asked_for():
    _, window, _ = tiles(report(None, ramp(100, 100)), rows=(10, 13), columns=(98, 500))
    assert window.of(ramp(100, 100))[:, :, 0].tolist() == [[1098, 1099], [1198, 1199], [1298, 1299]]


def test_any_two_axes_make_a_plane():
    array = ramp(3, 4, 5, 6)
    assert (Plane(3, 1, (2, 0, 4, 0), False).of(array)[:, :, 0] == array[2, :, 4, :].T).all()


def test_the_first_view_holds_the_fault():
    assert first_plane(make_sheets(AWKWARD["rank 4"]())[0]).index[:2] == (2, 4)
    assert first_sheet(make_sheets(AWKWARD["several outputs"]())) == 1


def test_rgb_is_drawn_as_itself():
    image = np.random.default_rng(0).integers(10, 200, (20, 30, 3), np.uint8)
    _, _, drawn = tiles(report(None, image))
    np.testing.assert_array_equal(drawn["run0"].colours(), image)


def test_a_line_keeps_a_spike_and_skips_what_is_not_finite():
    values = spoiled(spoiled(np.zeros(100_000), 77_777, 5), 3, np.inf)
    sheet, window, _ = tiles(report(None, values), (1, 100))
    low, high = envelope(sheet.panels[0], window)
    assert not low.any()
    assert high.tolist() == [0] * 77 + [5] + [0] * 22


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_reports_give_strict_json_and_whole_tiles(case):
    made = AWKWARD[case]()
    sheets = make_sheets(made)
    summary = json.loads(json.dumps(summarise(made, sheets), allow_nan=False))
    assert [row["verdict"] for row in summary["runs"]] == [each.verdict for each in made.runs]
    first = preview(sheets)
    assert (first is None) == (case in ("empty", "every run failed"))
    if first:
        result = json.loads(json.dumps(first["result"], allow_nan=False))
        rows, columns = (
            len(range(*result[axis], step))
            for axis, step in zip(("rows", "columns"), result["steps"], strict=True)
        )
        assert {len(first["buffers"][tile["codes"]]) for tile in result["panels"]} == {
            rows * columns
        }
        assert all(readings(made, [0] * len(sheets[0].shape)))
