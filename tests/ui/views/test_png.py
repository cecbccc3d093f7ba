"""Our PNG files, as another library reads them."""

import io

import numpy as np
import pytest
from PIL import Image

from playground.ui.views.heatmaps.png import encode


def decoded(pixels):
    Image.open(io.BytesIO(data := encode(pixels))).verify()
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"))


@pytest.mark.parametrize(("shape", "count"), [((1, 1), 1), ((3, 70), 2), ((90, 61), 256)])
@pytest.mark.parametrize("opaque", [False, True])
def test_up_to_256_colours_are_kept_exactly(shape, count, opaque):
    rng = np.random.default_rng(0)
    colours = rng.integers(0, 256, (count, 4), np.uint8)
    colours[:, 3] |= np.uint8(255 * opaque)
    pixels = colours[rng.integers(0, count, shape)].transpose(1, 0, 2)
    np.testing.assert_array_equal(decoded(pixels), pixels)


def test_more_colours_stay_close_and_a_rare_one_survives():
    rows, columns = np.indices((128, 128))
    pixels = np.stack([rows, columns, rows // 2, rows * 0 + 255], axis=2).astype(np.uint8)
    pixels[5, 5], pixels[0] = (233, 63, 198, 255), 0
    found = decoded(pixels)
    assert abs(found.astype(int) - pixels).max() <= 8
    assert tuple(found[5, 5]) == (233, 63, 198, 255) and not found[0].any()


def test_257_neighbouring_colours_and_noise():
    pixels = np.full((1, 257, 4), 255, np.uint8)
    pixels[0, :256, 0], pixels[0, 256, 1] = np.arange(256), 254
    assert abs(decoded(pixels).astype(int) - pixels).max() <= 1
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 4), np.uint8)
    assert abs(decoded(noise).astype(int) - noise).max() <= 64
