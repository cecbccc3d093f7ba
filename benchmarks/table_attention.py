"""The error and speed of `ops.table_attention` beside `ops.attention`.

Run `python -m benchmarks.table_attention`, or add `--help`.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import playground as pg
from benchmarks.timing import print_ratios
from playground import ops
from playground.devices import registry
from playground.runtime.device_array import DeviceArray
from playground.runtime.timing import Timer
from playground.tensors.operations import Work, operation
from playground.tensors.ops.lookup_attention import Palette, attend, cluster
from playground.tools.bench.ratios import wall

Floats = NDArray[np.floating[Any]]
random = np.random.default_rng(0)


def gaussian(rows: int, depth: int) -> Floats:
    return random.standard_normal((rows, depth), dtype=np.float32)


def clustered(clusters: int, spread: float, rows: int, depth: int) -> Floats:
    centres = gaussian(clusters, depth)[random.integers(clusters, size=rows)]
    return centres + spread * gaussian(rows, depth)


DATA: dict[str, Callable[[int, int], Floats]] = {
    "256 distinct rows": partial(clustered, 256, 0),
    "64 clusters, spread 0.02": partial(clustered, 64, 0.02),
    "64 clusters, spread 0.1": partial(clustered, 64, 0.1),
    "256 clusters, spread 0.1": partial(clustered, 256, 0.1),
    "1,024 clusters, spread 0.1": partial(clustered, 1024, 0.1),
    "Gaussian": gaussian,
}


def oracle(q: Floats, k: Floats, v: Floats, scale: float) -> Floats:
    pieces = []
    for rows in np.array_split(q.astype(np.float64), -(-len(q) // 1024)):
        scores = scale * rows @ k.T
        weights = np.exp(scores - scores.max(1, keepdims=True))
        pieces.append(weights @ v / weights.sum(1, keepdims=True))
    return np.concatenate(pieces)


def report_errors(backend: str, rows: int, depth: int) -> None:
    print("Error: the norm of the difference from float64, over the norm of the result.")
    print("'mean of v' ignores q and k. 'cosine' is on unit rows, at the same spread of scores.")
    print(f"{'':28}{'attention':>10}{'table':>10}{'cosine':>10}{'mean of v':>10}")
    for name, make in DATA.items():
        q, k, v = make(rows, depth), make(rows, depth), gaussian(rows, depth)
        expected, values = oracle(q, k, v, depth**-0.5), pg.tensor(v, on=backend)
        unit_q, unit_k = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (q, k))
        cosine, scale = ops.cosine_table(unit_q, unit_k), depth**0.5
        by_cosine = ops.table_attention(unit_q, unit_k, values, scale=scale, cosine=cosine)
        pairs = [
            (ops.attention(q, k, values).numpy(), expected),
            (ops.table_attention(q, k, values).numpy(), expected),
            (by_cosine.numpy(), oracle(unit_q, unit_k, v, scale)),
            (v.mean(0), expected),
        ]
        errors = (np.linalg.norm(got - right) / np.linalg.norm(right) for got, right in pairs)
        print(f"{name:28}" + "".join(f"{error:10.2g}" for error in errors))

    x = gaussian(rows, depth)
    for name, samples in {"unit": x / np.linalg.norm(x, axis=1)[:, None], "Gaussian": x}.items():
        cosine = ops.cosine_table(samples)
        print(f"cosine_table, {name} rows: error {cosine.error:.2g}, most {cosine.max_error:.2g}")


def timed(make: Callable[[], pg.Tensor]) -> Timer:
    """Reading one element waits for the device, and moves next to nothing."""
    return wall(lambda: make()[0, 0].numpy())


def palette_of(x: pg.Tensor) -> list[pg.Tensor]:
    """The fields of x's `Palette`, as tensors that are already worked out."""
    rows, depth = x.shape
    shapes = (1, min(256, rows), depth), (1, rows), (1, rows)
    dtypes = x.dtype, np.dtype(np.uint8), x.dtype

    def steps(field: int, work: Work, columns: DeviceArray) -> DeviceArray:
        return cluster(work, columns, 256, 4, 0)[field]

    lazy = (
        operation("cluster", [x.T[None]], shapes[field], dtypes[field], partial(steps, field))
        for field in range(3)
    )
    return [pg.tensor(field.numpy(), on=x.device) for field in lazy]


def report_speed(backend: str, rows: int, depth: int, rounds: int) -> None:
    q, k, v = (pg.tensor(clustered(64, 0.1, rows, depth), on=backend) for _ in range(3))
    operands = [v[None], *palette_of(q), *palette_of(k)]

    def steps(work: Work, v: DeviceArray, *fields: DeviceArray) -> DeviceArray:
        return attend(work, Palette(*fields[:3]), Palette(*fields[3:]), v, depth**-0.5, False)

    def without_clustering() -> pg.Tensor:
        return operation("attend", operands, v.shape, v.dtype, steps)

    def whole() -> pg.Tensor:
        return ops.table_attention(q, k, v)

    np.testing.assert_array_equal(without_clustering().numpy(), whole().numpy())
    exact = {"ops.attention": timed(lambda: ops.attention(q, k, v))}
    print_ratios(f"{rows:,} rows, clustering included", timed(whole), exact, rounds)
    print_ratios(f"{rows:,} rows, clustering excluded", timed(without_clustering), exact, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on", choices=("wgsl", "cpu"), default=registry.default_name())
    parser.add_argument("--rows", type=int, nargs="+", default=[4096, 16384], help="of q, k and v")
    parser.add_argument("--depth", type=int, default=64, help="the head size")
    parser.add_argument("--rounds", type=int, default=7, help="turns for each ratio")
    given = parser.parse_args()
    print(f"{registry.hardware(given.on).name}, {given.rows[0]:,} rows of {given.depth}, float32\n")
    report_errors(given.on, given.rows[0], given.depth)
    print("\nSpeed: a ratio above 1 means that the table is faster.")
    for rows in given.rows:
        report_speed(given.on, rows, given.depth, given.rounds)


if __name__ == "__main__":
    main()
