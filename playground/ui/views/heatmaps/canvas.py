"""Images, lines and text drawn by matplotlib, placed in pixels from the top left.

Every cell pays for its static picture, and `Axes` and `Text` artists would make that cost more
than some compilations. So this keeps to matplotlib's renderer, which also ignores a user's style.
"""

from __future__ import annotations

import io
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from PIL import Image

_DPI = 64  # a power of two, so that a size in inches is an exact number of pixels
_FONT = FontProperties(fname=Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size=12)
_ASCENT, _DESCENT = 11, 4
_FADE = 14  # pixels over which text that is too long fades out
_FRAME = (201, 208, 216)
_LARGEST_PNG = 48_000  # bytes, before colours are given up for size


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._figure = Figure((width / _DPI, height / _DPI), dpi=_DPI)
        self._renderer = _renderer(width, height)
        pixels = np.asarray(self._renderer.buffer_rgba())
        pixels[:] = 255
        self._pixels = pixels[:, :, :3]
        self._lines: list[Line2D] = []

    def image(self, left: int, top: int, colours: NDArray[Any], size: tuple[int, int]) -> None:
        """RGB cells, stretched to `size` and framed."""
        height, width = size
        rows = np.arange(height) * colours.shape[0] // height
        columns = np.arange(width) * colours.shape[1] // width
        self._pixels[top - 1 : top + height + 1, left - 1 : left + width + 1] = _FRAME
        self._pixels[top : top + height, left : left + width] = colours[rows][:, columns]

    def text(self, left: int, baseline: int, text: str, colour: str, room: int = 0) -> None:
        room = min(room or self.width, self.width - left)
        coverage = _coverage(text[: room // 3], room)
        under = self._pixels[baseline - _ASCENT : baseline + _DESCENT, left : left + room]
        under[:] = under * (1 - coverage) + 255 * np.array(to_rgb(colour)) * coverage

    def line(self, across: Any, down: Any, **style: Any) -> None:
        self._lines.append(Line2D(across / self.width, 1 - down / self.height, **style))

    def png(self) -> bytes:
        for line in self._lines:
            self._figure.add_artist(line).draw(self._renderer)
        image = Image.fromarray(np.ascontiguousarray(self._pixels))
        data = _encoded(image)
        if len(data) > _LARGEST_PNG:
            # At one byte a pixel, even pure noise stays small.
            return _encoded(image.quantize(method=Image.Quantize.FASTOCTREE))
        return data


def _renderer(width: int, height: int) -> Any:
    return RendererAgg(width, height, _DPI)  # type: ignore[no-untyped-call, unused-ignore]


def _encoded(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "png", compress_level=2)
    return file.getvalue()


@lru_cache(maxsize=128)
def _coverage(text: str, room: int) -> NDArray[np.float32]:
    """How much of each pixel the text inks. Most labels come again when a cell is run again."""
    renderer = _renderer(room, _ASCENT + _DESCENT)
    # A name in a script that the font lacks is drawn as boxes; the table beside it has the text.
    with warnings.catch_warnings(action="ignore"):
        renderer.draw_text(renderer.new_gc(), 0, _ASCENT, text, _FONT, 0, ismath=False)
    coverage = np.asarray(renderer.buffer_rgba())[:, :, 3:] / np.float32(255)
    if coverage[:, -3:].any():
        coverage[:, -_FADE:] *= np.linspace(1, 0, _FADE, dtype=np.float32)[:, None]
    return np.asarray(coverage)
