"""Writes pixels as a PNG with a palette, which keeps a saved notebook small."""

from __future__ import annotations

import struct
import zlib

import numpy as np
from numpy.typing import NDArray

_MOST_COLOURS = 256
_INDEXED = 3  # PNG's colour type for pixels that are indices into a palette


def encode(pixels: NDArray[np.uint8]) -> bytes:
    """`pixels` has rows, columns and RGBA. Up to 256 colours are kept exactly."""
    height, width, _ = pixels.shape
    words = np.ascontiguousarray(pixels).view(np.uint32).ravel()
    # Pictures are mostly runs of one colour, so sorting one pixel of each run saves time.
    starts = np.flatnonzero(np.append(True, words[1:] != words[:-1]))
    distinct, indices = np.unique(words[starts], return_inverse=True)
    palette = distinct.view(np.uint8).reshape(-1, 4)
    if len(palette) > _MOST_COLOURS:
        palette, nearest = _quantised(palette)
        indices = nearest[indices]
    rows = np.zeros((height, 1 + width), np.uint8)  # each starts with 0, for no filter
    rows[:, 1:] = np.repeat(indices, np.diff(starts, append=words.size)).reshape(height, width)
    chunks = {
        b"IHDR": struct.pack(">2I5B", width, height, 8, _INDEXED, 0, 0, 0),
        b"PLTE": palette[:, :3].tobytes(),
        b"tRNS": palette[:, 3].tobytes().rstrip(b"\xff"),  # entries beyond its end are opaque
        b"IDAT": zlib.compress(rows.tobytes(), 1),
    }
    body = b"".join(_chunk(name, data) for name, data in chunks.items() if data)
    return b"\x89PNG\r\n\x1a\n" + body + _chunk(b"IEND", b"")


def _chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def _quantised(colours: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    """A palette, and the place in it of each colour.

    The widest boxes of colours are cut across their widest channel until the palette is full. A cut
    at the middle, and not at the median, leaves a rare colour such as NaN's in a box of its own.
    """
    channels, places = np.ascontiguousarray(colours.T), np.arange(len(colours))
    boxes, count = np.zeros(len(colours), np.intp), 1
    while count < _MOST_COLOURS:
        low, high = np.full((4, count), 255, np.uint8), np.zeros((4, count), np.uint8)
        for channel, least, greatest in zip(channels, low, high, strict=True):
            np.minimum.at(least, boxes, channel)
            np.maximum.at(greatest, boxes, channel)
        widest, widths = (high - low).argmax(axis=0), (high - low).max(axis=0)
        middles = low[widest, np.arange(count)] + widths // 2
        chosen = np.argsort(widths)[::-1][: _MOST_COLOURS - count]
        chosen = chosen[widths[chosen] > widths.max() // 2]
        upper_halves = np.arange(count)
        upper_halves[chosen] = count + np.arange(len(chosen))
        above = channels[widest[boxes], places] > middles[boxes]
        boxes, count = np.where(above, upper_halves[boxes], boxes), count + len(chosen)
    means = np.array([np.bincount(boxes, channel) for channel in channels]) / np.bincount(boxes)
    return np.rint(means.T).astype(np.uint8), boxes
