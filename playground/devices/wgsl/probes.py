"""Finds out, when a device opens, how its arithmetic errs and whether it cuts loops short."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.devices.wgsl.codegen.features import Division, Features
from playground.devices.wgsl.codegen.linker import functions_called

# Runs a shader's `main` on a buffer with these words, in so many workgroups, and reads it back.
Run = Callable[[str, NDArray[np.uint32], int], None]

MESA_LOOP_CAP = 65_535
_THREADS = 256
_SAMPLES = 4_096

_OPENING = f"""
struct Params {{ zero: i32 }}
var<private> params: Params;
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size({_THREADS})
fn main(@builtin(global_invocation_id) thread: vec3<u32>) {{
    params.zero = i32(words[0]);
"""
# The buffer holds a zero, a word for the probe's own use, pairs of operands and two NaNs. Each pair
# is replaced by its quotient and the root of its first.
_LOOP = """
    if (thread.x == 0u) {
        var trips = 0u;
        while (trips < words[1]) { trips++; }
        words[1] = trips;
    }
"""
_EXPONENTIALS = """
    if (thread.x == 1u) {
        let last = arrayLength(&words) - 1u;
        words[last] = bitcast<u32>(exp(bitcast<f32>(words[last])));
        words[last - 1u] = bitcast<u32>(exp2(bitcast<f32>(words[last - 1u])));
    }
"""
_FLOAT32 = f"""
    if (thread.x >= {_SAMPLES}u) {{ return; }}
    let at = 2u + 2u * thread.x;
    let a = bitcast<f32>(words[at]);
    words[at] = bitcast<u32>(divide_f32(a, bitcast<f32>(words[at + 1u])));
    words[at + 1u] = bitcast<u32>(sqrt_f32(a));
"""
_FLOAT64 = f"""
    let far = {2 + 2 * _SAMPLES}u + 4u * thread.x;
    let p = f64_from_words(vec2(words[far], words[far + 1u]));
    let q = f64_from_words(vec2(words[far + 2u], words[far + 3u]));
    let results = vec4(words_of_f64(divide_f64(p, q)), words_of_f64(sqrt_f64(p)));
    words[far] = results.x;
    words[far + 1u] = results.y;
    words[far + 2u] = results.z;
    words[far + 3u] = results.w;
"""
# A thread for each significand. A result is the nearest if its exact remainder is small enough.
_EVERY_SIGNIFICAND = """
    let digits = i32(thread.x) + 0x800000;
    let inverse = i32(reciprocal_f32(f32(digits)) * 0x1p47);
    let even = i32(sqrt_f32(f32(digits) * 0x1p23));
    let odd = i32(sqrt_f32(f32(digits) * 0x1p24));
    let products = vec3(digits, even, odd) * vec3(inverse, even, odd);
    let rests = vec3(0, digits << 23u, digits << 24u) - products;
    let most = vec3(digits / 2, even, odd);
    let wrong = any(rests > most) || any(rests < vec3(0, 1, 1) - most);
    if (wrong || inverse < 0x800000) { words[1] = 1u; }
"""


def probed(features: Features, run: Run) -> Features:
    """The target with all that the adapter's list of features does not tell."""
    singles, doubles = _operands(np.float32), _operands(np.float64)

    def results(body: str, division: Division, word: int, threads: int) -> list[NDArray[np.uint32]]:
        candidate = replace(features, division=division, float64_division=features.float64)
        text = "\n".join([_OPENING + body + "}", *functions_called(body, candidate)])
        rows = np.array([0, word], np.uint32), singles, doubles, np.full(2, np.nan, np.float32)
        words = np.concatenate([row.view(np.uint32).ravel() for row in rows])
        run(text, words, threads // _THREADS)
        return np.split(words[1:], [1, 1 + singles.size, -2])

    body = _LOOP + _EXPONENTIALS + _FLOAT32 + _FLOAT64 * features.float64
    division = Division.BUILT_IN
    trips, narrow, wide, nans = results(body, division, 2 * MESA_LOOP_CAP, _SAMPLES)
    if not _are_right(narrow, singles):
        failed, narrow, *_ = results(_EVERY_SIGNIFICAND + _FLOAT32, Division.FUSED, 0, 2**23)
        is_right = not failed[0] and _are_right(narrow, singles)
        division = Division.FUSED if is_right else Division.INTEGER
    return replace(
        features,
        loop_cap=None if trips[0] == 2 * MESA_LOOP_CAP else MESA_LOOP_CAP,
        division=division,
        exp_keeps_nan=bool(np.isnan(nans.view(np.float32)).all()),
        float64_division=features.float64 and _are_right(wide, doubles),
    )


def _operands(dtype: type[np.floating[Any]]) -> NDArray[Any]:
    """Pairs from the whole range. Newton's method is most likely to fail for digits of all ones."""
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    infinity = np.array(np.inf, dtype).view(unsigned)
    # Multiples of the golden ratio are spread evenly, and spare the import of numpy.random.
    spread = np.arange(1, 2 * _SAMPLES + 1, dtype=np.uint64) ** 2 * np.uint64(0x9E3779B97F4A7C15)
    bits = (spread >> np.uint64(64 - 8 * unsigned.itemsize)).astype(unsigned) % infinity
    bits[::7] |= (1 << np.finfo(dtype).nmant) - 1
    bits[::5] &= infinity
    pairs: NDArray[Any] = bits.view(dtype).reshape(-1, 2)
    pairs[:25] = list(product([0, -3, np.finfo(dtype).max, np.inf, np.nan], repeat=2))
    return pairs


def _are_right(words: NDArray[np.uint32], operands: NDArray[Any]) -> bool:
    a, b = operands.T
    with np.errstate(all="ignore"):
        expected = np.stack([a / b, np.sqrt(a)], axis=1)
    # GPUs may take a subnormal float32 for zero in any operation.
    sizes = np.abs(np.hstack([operands, expected]))
    kept = ~((sizes > 0) & (sizes <= np.finfo(np.float32).tiny)).any(axis=1) | (a.itemsize == 8)
    got = words.view(a.dtype).reshape(expected.shape)
    return np.array_equal(got[kept], expected[kept], equal_nan=True)
