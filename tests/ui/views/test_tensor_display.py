"""A tensor as a heatmap, as numbers and as text."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import playground as pg
from playground.runtime.device_array import DeviceArray
from playground.ui.views.heatmaps.palette import INFINITE, NAN, VALUE, colour_table


def page(data):
    tensor = data if isinstance(data, pg.Tensor) else pg.tensor(data, on="cpu")
    return tensor._repr_mimebundle_()[0]["text/html"]


def pictures(html):
    found = re.findall(r'base64,([^"]+)" alt="(?:Heatmap|Image)', html)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(d))).convert("RGB")) for d in found]


def cells(html):
    return re.findall(r"<td[^>]*>([^<]*)</td>", html)


def test_a_heatmap_has_the_facts_and_runs_from_least_to_greatest(backend):
    html = page(pg.tensor(np.arange(800, dtype=np.float32).reshape(20, 40), on=backend) + 1)
    assert f"float32 (20, 40) on {backend}" in html and "1 to 800" in html
    (picture,) = pictures(html)
    assert picture.shape[1] == 2 * picture.shape[0]
    ends = colour_table()[[VALUE.first, VALUE.first + VALUE.count - 1]]
    np.testing.assert_array_equal([picture[0, 0], picture[-1, -1]], ends)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (np.array([[1, 2], [3, 4]]).T, ["1", "3", "2", "4"]),
        (np.array([0.5, np.nan, -np.inf], np.float16), ["0.5", "NaN", "-inf"]),
        (np.array([True, False]), ["True", "False"]),
        (np.array([2**64 - 1], np.uint64), [str(2**64 - 1)]),
        (np.arange(5).reshape(5, 1, 1) + np.zeros((2, 2), int), [*"0000111122223333"]),
    ],
)
def test_a_small_tensor_shows_its_numbers(data, expected):
    assert cells(page(data)) == expected


def test_one_number_and_none():
    shown = pg.tensor(np.float32(0.1), on="cpu")._repr_mimebundle_()[0]
    assert shown["text/plain"] == "Tensor(0.1, dtype=float32, on='cpu')"
    assert "<b>0.1</b>" in shown["text/html"] and "<img" not in shown["text/html"]
    assert "no elements" in page(np.zeros((0, 3)))


@pytest.mark.parametrize("shape", [(700, 900), (5000,)])
def test_one_special_value_is_not_pooled_away(shape):
    data = np.zeros(shape, np.float32)
    data.flat[[1234, -77]] = np.nan, np.inf
    html = page(data)
    assert "1 NaN, 1 infinite" in html
    for special in (NAN, INFINITE):
        assert (pictures(html)[0] == colour_table()[special.code]).all(axis=2).any()
    assert "NaN" in page(np.full(shape, np.nan))


def test_images_keep_their_colours():
    images = np.zeros((6, 8, 8, 3), np.uint8)
    images[1] = 200, 30, 90
    html = page(images)
    assert "the first 4 of 6 slices" in html and "[1, :, :, :]" in html
    assert [tuple(picture[0, 0]) for picture in pictures(html)][:2] == [(0, 0, 0), (200, 30, 90)]


@pytest.mark.parametrize("shape", [(2**22,), (2048, 2048), (8, 8, 256, 256), (1400, 1000, 3)])
def test_a_large_tensor_is_sampled_and_its_output_stays_small(shape, monkeypatch):
    tensor = pg.tensor(np.random.default_rng(0).random(shape, np.float32), on="cpu")
    fetched, fetch = [], DeviceArray.numpy
    monkeypatch.setattr(DeviceArray, "numpy", lambda a: fetched.append(a.size) or fetch(a))
    shown = tensor._repr_mimebundle_()[0]
    assert 0 < sum(fetched) <= tensor.size // 8
    assert all("sampled at [" in text and len(text) < 130_000 for text in shown.values())
    assert str(shape) in shown["text/html"] and pictures(shown["text/html"])


def test_a_pending_tensor_that_could_not_be_stored_is_computed_only_where_it_is_sampled():
    ramp = pg.tensor(np.arange(10**6, dtype=np.float32), on="cpu")
    outer = ramp[:40_000, None] + ramp[:40_000]
    assert "sampled at [::79, ::79]: 0 to 79948" in page(outer)
    assert outer.storage.node.array is None
