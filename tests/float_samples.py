"""Floats that are likely to show a fault, and the distance between two floats."""

import numpy as np


def edges(dtype):
    info = np.finfo(dtype)
    sizes = [0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 10, np.inf, info.max, info.max / 2, info.max / 4]
    sizes += [info.tiny, info.tiny * 2, info.tiny / 2, info.smallest_subnormal * 3, info.eps / 2]
    sizes += [2.0**n for n in (23, 24, 31, 32, 52, 53, 63, 64)]
    sizes = np.array(sizes, dtype)
    with np.errstate(all="ignore"):
        sizes = np.concatenate([sizes, np.nextafter(sizes, -np.inf), np.nextafter(sizes, np.inf)])
    return np.concatenate([sizes, -sizes, np.array([np.nan, -np.nan], dtype)])


def any_bits(random, dtype, count):
    """From the whole range. Runs of zeros and of ones at the end make ties and carries."""
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    bits = random.integers(0, np.iinfo(unsigned).max, count, unsigned)
    run = (unsigned.type(1) << random.integers(0, np.finfo(dtype).nmant + 1, count, unsigned)) - 1
    return np.choose(random.integers(0, 3, count), [bits, bits | run, bits & ~run]).view(dtype)


def operand_pairs(dtype, count, seed=0):
    """Every pair of edges; then any two numbers; then two of like size; then near neighbours."""
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    first, second = (grid.ravel() for grid in np.meshgrid(edges(dtype), edges(dtype)))
    with np.errstate(all="ignore"):
        a, b = any_bits(random, dtype, count), any_bits(random, dtype, count)
        p, q = np.frexp(a)[0], np.frexp(b)[0]
        apart = random.integers(-info.nmant - 4, info.nmant + 5, count)
        end = random.choice([info.minexp, info.maxexp], count) + random.integers(-3, 4, count)
        pairs = [
            (first, second),
            (a, b),
            (a, np.ldexp(q, np.frexp(a)[1] + apart)),
            (np.ldexp(p, apart), np.ldexp(q, apart // 2)),
            (np.ldexp(p, end // 2), np.ldexp(q, end // 2 * random.choice([1, -1], count))),
            (np.ldexp(p, info.minexp - abs(apart)), np.ldexp(q, apart // 8)),
            (a, -a * (1 + info.eps * apart.astype(dtype))),
        ]
    return tuple(np.concatenate(side).astype(dtype) for side in zip(*pairs, strict=True))


def differing(got, expected):
    """Where the bits differ, if not both are NaN."""
    if got.dtype.kind != "f":
        return got != expected
    same = (got == expected) & (np.signbit(got) == np.signbit(expected))
    return ~(same | (np.isnan(got) & np.isnan(expected)))


def assert_same_bits(got, expected, *operands, where=True):
    wrong = np.flatnonzero(differing(got, expected) & where)
    rows = [[array[at].item() for array in (*operands, got, expected)] for at in wrong[:4]]
    assert not len(wrong), f"{len(wrong)} differ; operands, result and expected: {rows}"


def ulps_apart(a, b):
    """The number of steps from one float64 to the other. It is huge if only one is NaN."""
    p, q = (np.abs(x).view(np.int64) * np.where(np.signbit(x), -1, 1) for x in (a, b))
    steps = np.where((p < 0) == (q < 0), np.abs(p - q), np.abs(p.astype(float) - q))
    return np.where(
        np.isnan(a) | np.isnan(b), np.where(np.isnan(a) & np.isnan(b), 0, np.inf), steps
    )
