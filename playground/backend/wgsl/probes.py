"""Finds out, when a device opens, how its driver divides and whether it cuts loops short."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.backend.wgsl.linker import functions_called
from playground.backend.wgsl.target import Division, Target

# Runs a shader's `main` on a buffer with these words, in so many workgroups, and reads it back.
Run = Callable[[str, NDArray[np.uint32], int], None]

_MESA_LOOP_CAP = 65_535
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
# After the zero and the number of trips come rows of operands, which the results replace.
_BUILT_IN = """
    if (thread.x == 0u) {
        var trips = 0u;
        while (trips < words[1]) { trips++; }
        words[1] = trips;
    }
    let at = 2u + 2u * thread.x;
    let a = bitcast<f32>(words[at]);
    words[at] = bitcast<u32>(divide_f32(a, bitcast<f32>(words[at + 1u])));
    words[at + 1u] = bitcast<u32>(sqrt_f32(a));
"""
_BUILT_IN_FLOAT64 = f"""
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
_FUSED = """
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


def probed(target: Target, run: Run) -> Target:
    """The target with all that the adapter's list of features does not tell."""

    def shader(body: str, division: Division) -> str:
        candidate = replace(target, division=division, float64_division=target.float64)
        return "\n".join([_OPENING + body + "}", *functions_called(body, candidate)])

    singles, doubles = _operands(np.float32), _operands(np.float64)
    rows = (operands.view(np.uint32).ravel() for operands in (singles, doubles))
    words = np.concatenate([np.array([0, 2 * _MESA_LOOP_CAP], np.uint32), *rows])
    body = _BUILT_IN + _BUILT_IN_FLOAT64 * target.float64
    run(shader(body, Division.BUILT_IN), words, _SAMPLES // _THREADS)
    division = Division.BUILT_IN
    if not _are_right(words[2 : 2 + 2 * _SAMPLES], singles):
        failed = np.zeros(2, np.uint32)
        run(shader(_FUSED, Division.FUSED), failed, 2**23 // _THREADS)
        division = Division.INTEGER if failed[1] else Division.FUSED
    return replace(
        target,
        loop_cap=None if words[1] == 2 * _MESA_LOOP_CAP else _MESA_LOOP_CAP,
        division=division,
        float64_division=target.float64 and _are_right(words[2 + 2 * _SAMPLES :], doubles),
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
    return np.asarray(np.maximum(bits, 1).view(dtype).reshape(-1, 2))


def _are_right(words: NDArray[np.uint32], operands: NDArray[Any]) -> bool:
    a, b = operands.T
    with np.errstate(all="ignore"):
        expected = np.stack([a / b, np.sqrt(a)], axis=1)
    return np.array_equal(words, expected.view(np.uint32).ravel())
