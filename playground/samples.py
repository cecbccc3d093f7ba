"""Images to try kernels on. NumPy computes them, so nothing is read or downloaded.

>>> pg.draw(photo=pg.samples.photo(), terrain=pg.samples.terrain())
Images: photo (256, 320, 3), terrain (256, 320)
"""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["photo", "terrain"]

# The scene of `photo`: x runs to the right, y up from the floor, and z away from the eye.
_EYE = np.array([0.0, 1.5, -5.0])
_SUN = np.array([-0.48, 0.64, -0.6])
_BALLS = (  # a centre, whose height is also the radius, and a colour
    ((0.0, 1.0, 0.4), (0.9, 0.0, 0.08)),
    ((-1.55, 0.6, -0.5), (0.1, 0.35, 0.95)),
    ((1.3, 0.45, -1.0), (1.0, 0.8, 0.1)),
)
_POSTS = (-4.6, -2.9, 2.7, 4.4)  # their x; they stand in a row behind the balls
_POST_Z, _POST_WIDTH, _POST_HEIGHT = 5.0, 0.36, 3.6

_LONGEST = 2048  # pixels; `photo` holds about 250 bytes for each while it works


def photo(rows: int = 256, columns: int = 320) -> NDArray[np.uint8]:
    """A ray-traced picture of three balls and four posts on a chequered floor, in RGB.

    >>> image = pg.samples.photo(48, 64)
    >>> image.shape, image.dtype.name
    ((48, 64, 3), 'uint8')
    """
    _check_size(rows, columns)
    down, across = (np.indices((rows, columns)) + 0.5) / columns
    rays = np.stack([across - 0.5, 0.36 * rows / columns - down, 1.05 + 0 * down], axis=-1)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    sky = (0.8, 0.87, 0.95) - np.clip(rays[..., 1:2], 0, 1) * (2.0, 1.4, 0.4)

    depth = _EYE[1] / np.maximum(-rays[..., 1], 1e-4)
    floor = _EYE + depth[..., None] * rays
    squares = (np.floor(floor[..., 0] + 0.5) + np.floor(floor[..., 2])) % 2
    lit = np.all([np.isinf(_distance(floor, _SUN, centre)) for centre, _ in _BALLS], axis=0)
    ground = ((0.2 + 0.65 * squares) * (0.4 + 0.6 * lit))[..., None] * (1.0, 0.95, 0.85)
    colour = sky + (ground - sky) * np.exp(-((depth / 22) ** 2))[..., None]  # haze

    x, y, _ = np.moveaxis(_EYE + (_POST_Z - _EYE[2]) / rays[..., 2:] * rays, -1, 0)
    for middle in _POSTS:
        side = (x - middle) / _POST_WIDTH
        seen = (abs(side) < 0.5) & (y > 0) & (y < _POST_HEIGHT)
        colour[seen] = (0.7 - side[seen, None]) * (0.1, 0.35, 0.2)

    for centre, paint in _BALLS:
        distance = _distance(_EYE, rays, centre)
        seen = distance < depth
        depth[seen] = distance[seen]
        normals = (_EYE + distance[seen, None] * rays[seen] - centre) / centre[1]
        facing = np.maximum(normals @ _SUN, 0)[:, None]
        glint = np.maximum(((_SUN - 2 * facing * normals) * rays[seen]).sum(axis=1), 0) ** 30
        colour[seen] = (0.2 + 0.8 * facing) * paint + (glint * (facing[:, 0] > 0))[:, None]
    return np.asarray(np.rint(255 * colour.clip(0, 1)), np.uint8)


def _distance(start: NDArray[Any], ray: NDArray[Any], centre: tuple[float, ...]) -> NDArray[Any]:
    """How far each ray goes to a ball that rests on the floor, or infinity if it misses."""
    offset = centre - start
    along = (offset * ray).sum(axis=-1)
    inside = centre[1] ** 2 - (offset**2).sum(axis=-1) + along**2
    return np.where((inside > 0) & (along > 0), along - np.sqrt(abs(inside)), np.inf)


def terrain(rows: int = 256, columns: int = 320) -> NDArray[np.float32]:
    """Heights in metres of made-up ridges and valleys, which look right about 90 metres apart.

    >>> heights = pg.samples.terrain(48, 64)
    >>> heights.shape, heights.dtype.name
    ((48, 64), 'float32')
    """
    _check_size(rows, columns)
    rng, heights = np.random.default_rng(7), np.full((rows, columns), 200.0)
    down, across = np.arange(rows)[:, None], np.arange(columns)
    for wavelength in (160, 80, 40, 20, 10):
        # Smooth noise, as a sum of waves. Folding it at zero cuts valleys that wind and meet.
        noise = np.zeros((rows, columns))
        for bearing, phase, stretch in rng.random((8, 3)) * (np.pi, 2 * np.pi, 1):
            rate = 2 * np.pi / wavelength * (0.6 + 0.8 * stretch)
            a, b = rate * np.cos(bearing) * down + phase, rate * np.sin(bearing) * across
            noise += np.sin(a) * np.cos(b) + np.cos(a) * np.sin(b)
        heights += wavelength * abs(noise)
    return heights.astype(np.float32)


def _check_size(rows: object, columns: object) -> None:
    for name, length in {"rows": rows, "columns": columns}.items():
        if not (isinstance(length, Integral) and 1 <= int(length) <= _LONGEST):
            raise ValueError(f"{name} must be an integer from 1 to {_LONGEST:,}, not {length!r}")
