"""Structs, and the corners of the language."""

import numpy as np
from numpy import float32 as f32, int32 as i32, uint32 as u32

from corpus.table import Launch, Out


def floats_named(names):
    return np.dtype([(name, f32) for name in names.split()])


def pulls(places, masses):
    apart = places[None] - places[:, None]
    return (apart * (masses * ((apart**2).sum(2) + 0.1) ** -1.5)[..., None]).sum(1)


def body_forces(r):
    before, body = r.floats(41, 6), floats_named("x y z vx vy vz")
    after = before.copy()
    after[:, 3:] += 0.125 * pulls(before[:, :3], 1)
    return Launch(2, 32, Out(after.view(body)[:, 0], start=before.view(body)[:, 0]), 0.125, 41)


def body_forces_tiled(r):
    bodies = r.floats(41, 4)
    return Launch(3, 16, bodies, Out(pulls(bodies[:, :3], bodies[:, 3])), 41, shared=256)


def trace_rays(r):
    spheres = np.zeros(5, [("centre", floats_named("x y z")), ("radius", f32), ("colour", i32)])
    centre = spheres["centre"]
    centre["x"], centre["y"], radius = r.ints(3, 5, low=4, high=15)
    centre["z"], spheres["radius"], spheres["colour"] = r.floats(5), radius / 2, range(1, 6)
    y, x = np.mgrid[:21, :21][..., None]
    left = spheres["radius"] ** 2 - (x - centre["x"]) ** 2 - (y - centre["y"]) ** 2
    depths = np.where(left > 0, centre["z"] + np.sqrt(abs(left)), -np.inf)
    picture = (depths.argmax(2) + 1) * (left > 0).any(2)
    return Launch((3, 3), (8, 8), Out(picture, i32), 21, spheres=spheres)


def apply_affine(r):
    x = r.floats(50)
    affine = np.array((1.5, -3, 50), [("scale", f32), ("shift", f32), ("count", i32)])[()]
    return Launch(2, 32, affine, Out(1.5 * x - 3, start=x))


def fourier_transform(r):
    x = r.floats(23, 2)
    y = np.fft.fft(x @ [1, 1j])
    return Launch(1, 23, x, Out(np.stack([y.real, y.imag], 1), f32), 23)


def reverse_digits(r):
    x = r.ints(45, low=0, high=10**7) >> r.ints(45, low=0, high=24)
    return Launch(2, 32, x, Out([int(str(each)[::-1]) for each in x], i32), 45)


def integer_rules(r):
    x, y = r.ints(60, low=-999, high=999), r.ints(60, low=-9, high=9) | 1
    a, unsigned, byte = x.astype(np.int64), x.astype(u32), x & 255
    columns = [
        *((a - np.fmod(a, y)) // y, np.fmod(a, y), a == 0, unsigned // 7, a >> 2, unsigned >> 2),
        *(2 * byte, (a * 300).astype(np.int16), ~byte, a * 5_000_000_000),
        *((np.arange(60) - 40) % 2**32, (byte + 200) % 256 + 21),
    ]
    return Launch(1, 64, x, y, Out(np.transpose(columns), np.int64), 60)


def double_literals(r):
    x = r.floats(50)
    wide = x.astype(np.float64)
    whole = Out(np.trunc(np.trunc(wide * 100) + 0.75), i32)
    return Launch(1, 64, x, Out(wide * 0.1), Out(wide + 1e8 - 1e8, f32), whole, 50)


def side_effects(r):
    x = r.ints(50)
    calls = np.select([x <= 0, x & 1 == 1], [1, 12], 3)
    y = calls + np.where(x < 0, 1, -1) + 100 * (8 + calls) + np.where(x & 2, 180000, -180000)
    return Launch(2, 32, x, Out(y, i32), 50)


def interpret(r):
    program, values = i32([4, 1, 5, 2, 0, 1, 4, 3, 5]), r.ints(40)

    def result(i, v):
        for step, operation in enumerate(np.roll(program, -i)):
            results = {0: v + step, 1: v - 9 if v >= 0 else v - 1, 4: 2 * v + step, 5: -v}
            v = results.get(operation, int((v + i % 2) / 2)) + 1
        return v

    return Launch(2, 32, program, 9, Out([*map(result, range(40), values)], start=values), 40)


def collatz(r):
    def steps(value):
        value = 3 * value + 1 if value % 2 else value // 2
        return 1 if value == 1 else 1 + steps(value)

    return Launch(2, 32, Out([*map(steps, range(1, 51))], i32), 50)


def bit_tricks(r):
    def row(v):
        mixed = (v ^ v << 13) % 2**32
        mixed ^= mixed >> 17
        mixed ^= mixed << 5
        counts = v.bit_count(), 32 - v.bit_length(), (v & -v).bit_length()
        words = int(f"{v:032b}"[::-1], 2), v * 0x9E3779B9 >> 32, f32(v >> 8).view(u32)
        return *counts, *words, (mixed * 1664525 + 1013904223) % 2**32

    x = u32([0, 1, 2**31, 2**32 - 1, *r.ints(36, low=0, high=2**32, dtype=u32)])
    return Launch(2, 32, x, Out([*map(row, x.tolist())], u32), 40)


def macros(r):
    x = r.ints(40, low=-15, high=15)
    low, high = np.sort([(x + 1) ** 2, 2 * x + 51], 0)
    return Launch(1, 64, x, Out(high + 1000 - 2 * low), 40)


def overloads(r):
    x = r.ints(20)
    return Launch(1, 20, x, Out(54321 + 6 * x**3))


def fold_rows(r):
    x, template = r.ints(20, 7), {"T": i32, "COUNT": 7}
    return Launch(1, 20, x, Out(3 * (x * x).sum(1) - x.max(1), i32), 3, template=template)


def mixed_shared(r):
    x = r.floats(44)
    return Launch(1, 44, x, Out(np.roll((abs(x) + 10 * (x < 0))[::-1], -1), f32), 44, shared=396)


def device_variables(r):
    x = r.floats(50)
    y = x * 2.5 + np.resize([10, 20, 30, 40], 50)
    return Launch(2, 32, Out(y, start=x), 50, gain=f32([2.5]))


def report(r):
    x = r.floats(20)
    return Launch(1, 32, x, Out(x), 20)
