"""NumPy and Python as people write them, against NumPy itself: sharing, indices and functions.

Short rows are vectors and long ones are looped over, so each case has both.
"""

import textwrap
from itertools import product

import numpy as np
import pytest
from as_numpy import agrees, normal
from kernel_text import from_body

import playground as pg
from playground.devices import registry

PROGRAMS = {
    "edit distance": """
        prev = np.arange(N)
        for a in range(i + 2):
            cur = np.zeros(N, np.int64)
            cur[0] = a + 1
            for j in range(1, N):
                cur[j] = min(prev[j] + 1, cur[j - 1] + 1, prev[j - 1] + (k[i, a] != k[4, j]))
            prev = cur
        y[i] = prev""",
    "two rows that swap": """
        prev, cur = np.zeros(N), np.zeros(N)
        for a in range(i + 2):
            for j in range(1, N):
                cur[j] = max(prev[j], cur[j - 1], prev[j - 1] + x[a, j])
            prev, cur = cur, prev
        y[i] = prev - cur / 3""",
    "a copy on each trip": """
        prev = w.copy()
        cur = np.zeros_like(w)
        for a in range(i + 2):
            for j in range(1, N):
                cur[j] = max(prev[j], cur[j - 1], prev[j - 1] + x[a, j])
            prev = cur.copy()
        y[i] = prev""",
    "local in a loop": """
        for j in range(3):
            a = local(N, f32)
            a[j] += s
            if j == i:
                b = a
        y[i] = b + 2 * a""",
    "three generations": """
        best = older = old = np.zeros(N)
        for a in range(5):
            new = old / 2 + older + x[a]
            if x[a, i] > 0:
                best = new
            older, old = old, new
            new[0] += 1
        y[i] = best + older * 3 + old * 7""",
    "a total of rows": """
        t = 0
        for row in x:
            t += row * i
        y[i] = t + sum(row * 2 for row in x) + sum(x)""",
    "used after a store": """
        y[i] = r
        d = y[i] * 2
        y[i, 0] = 1
        y[i, 1] = sum(d)""",
    "overlaps": """
        y[i] = r
        for _ in range(3):
            y[i, 1:-1] = (y[i, 2:] + y[i, :-2]) / 2
        y[i] = y[i, ::-1]
        y[i] = np.outer(r, w) @ y[i]""",
    "two names": """
        a = r * 2
        b = a
        b += 1
        a[0] = 5
        y[i] = a + b""",
    "a helper's parameter": """
        def f(v):
            v /= 2
        a = r * 2
        f(a)
        m = np.eye(2)
        for row in m:
            row *= 2
        y[i] = a + m[0, 0]""",
    "made in a helper": """
        def step(u):
            new = u.copy()
            new[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
            return new
        u = r.copy()
        for _ in range(i + 1):
            u = step(step(u))
        y[i] = u""",
    "masks": """
        v = r.copy()
        v[v < 0] = 0
        v[v > 1] *= -2
        m = v < 0
        v[m] = w[m]
        y[i] = v
        y[i, m] += 10""",
    "a mask of its target": """
        y[i] = r
        y[i, y[i] < 0] = 7
        y[i][y[i] > 5] = -y[i][y[i] > 5]""",
    "scatter": """
        y[i, PERM] = r
        y[i, OPP] += 1
        y[i, k[i]] += 100
        y[i, [0, 1]] = y[i, [1, 0]]""",
    "a reshaped row": """
        b = y[i, :4].reshape(2, 2)
        b[0, 1] = 5
        b.T[0, 1] = 3
        b += 1
        y[i, 3] = 9
        y[i, 0] = b[1, 1]""",
    "a reshaped matrix": """
        m = np.array([[s, 1], [2, 3]])
        b = m.reshape(4)
        m[0, 0] = 7
        f = m.flatten()
        t = m.T.ravel()
        m[1, 1] = 8
        y[i, :4] = b + 10 * f + 100 * t""",
    "complex matrices": """
        M = np.eye(2, dtype=complex)
        for j in range(i + 1):
            M = M @ np.array([[np.cos(x[j, 0]), 1j * x[j, 1]], [z[j, 0], 2]])
        v = M @ np.array([1, 1j])
        v[0] += 2
        v[i % 2] *= 1j
        y[i, :2] = abs(v)
        y[i, 2] = np.angle(M[0, 0], deg=True) + np.vdot(v, v).real + np.linalg.det(M).imag
        y[i, :2] += (np.conj(M).T @ v).imag
        t = 0
        for j in range(3):
            t = t + z[j] * x[i, j]
        y[i] += np.linalg.norm(t) + np.cumsum(t).imag + abs(np.roll(t, 1))""",
    "methods in place": """
        v = r.copy()
        v.sort()
        y[i].fill(2)
        y[i] += v""",
    "a length with a limit": """
        a = r[: k[i, 0] + 1]
        t = np.zeros(len(a) + 1)
        t[1:] = np.sort(a)
        y[i] = t.sum() + len(t) + t[-1] + np.zeros(min(k[i, 1], 9)).size""",
    "lists": """
        a = [0] * N
        b = a
        c = a[:]
        d = a.copy()
        for j in range(N):
            a[j] = r[j]
            c[j] += j
        e = list(a)
        f = a[1:]
        a[0] = 9
        y[i] = np.array(b) + c + d + e
        y[i] += len(a + c) + sum(f) + (a == c) + 2 * (a == b) + len(a * 2) + (c * r)[1]""",
    "lists of lists": """
        dp = [[0] * N for _ in range(3)]
        same = [[0] * 2] * 2
        for a in range(1, 3):
            for j in range(1, N):
                dp[a][j] = max(dp[a - 1][j], dp[a][j - 1] + r[j])
        same[0][1] = 5
        y[i] = np.array(dp[i]) + same[1][1]""",
    "a list in a helper": """
        def put(items, v):
            items[1] = v
        a = [1, 2, 3]
        put(a, s)
        a[0], a[2] = a[2], a[0]
        a.sort()
        first, *rest, last = a + [4, 5]
        rest[0] = 7
        y[i] = first + 10 * sum(rest) + 100 * last + max(a) + a[-1]
        t = (a, 1)
        t[0][0] = 4
        y[i] += a[0]""",
    "a list on each trip": """
        prev = [0] * N
        for a in range(3):
            cur = [0] * N
            for j in range(1, N):
                cur[j] = prev[j - 1] + r[j]
            prev = cur
        y[i] = prev""",
    "else on a loop": """
        for a in range(3):
            for j in range(N):
                if x[a, j] > i:
                    break
            else:
                y[i, 0] += 1
                continue
            y[i, 1] += j
        n = i
        while n < 2:
            n += 1
            if r[n] > 0:
                break
        else:
            n += 10
        for v in (1, 2):
            if v == i:
                break
        else:
            y[i, 3] = 1
        y[i, 2] = n""",
    "a choice": """
        a, b = r * 2, w * 3
        c = a if i % 2 else b
        c += 1
        d = r * 2 if i else w + 1
        y[i] = a + 10 * b + d""",
    "a choice of new and old": """
        a = r * 2
        c = a if i % 2 else r * 3
        c += 1
        y[i] = a + 10 * c""",
    "an argument returned": """
        def same(v):
            return v
        a = r * 2
        b = same(a)
        b[0] = 5
        y[i] = a""",
    "in a tuple": """
        a = r * 2
        t = (a, 1)
        a[0] = 5
        y[i] = t[0]""",
    "rows of a matrix": """
        m = np.outer(w[:2], r)
        p, q = m
        p[0] = 3
        for row in m:
            row[1] = 4
        y[i] = m[0] + q""",
    "a row of an expression": """
        d = x[:, :4] * 2
        row = d[i]
        row[0] = 5
        y[i] = d.sum()""",
    "rows of an expression": """
        d = x[:, :4] * 2
        for row in d:
            row[0] = 5
        y[i] = d.sum()""",
    "a slice of an expression": """
        d = r * 2
        part = d[1:3]
        part += 1
        d[1] = 0
        y[i] = d + part.sum()""",
    "a row or a copy": """
        y[i] = r
        p = y[i]
        for j in range(i):
            p = p * 2
        p[0] = 3
        y[i, 1] = p[0]""",
    "copies": """
        y[i] = r
        old = y[i].copy()
        m = y[i] > 0
        g = y[i][PERM]
        y[i] = 0
        y[i, m] = old[m]
        y[i] += g""",
    "views": """
        v = r.copy()
        a = np.flip(v)
        b = np.asarray(v)
        c = np.array(v)
        v[0] = 3
        y[i] = a + 10 * b + 100 * c""",
    "order": """
        v = r.copy()
        def get():
            return v
        def bump():
            v[0] += 1
            return 1.0
        y[i] = v * 2 + bump() + get()""",
    "indices and flags": """
        t = np.zeros(N, np.int32)
        t[k[i]] = np.arange(N)
        u = np.zeros(N, bool)
        u[k[i]] = True
        t += 1
        y[i] = t + u + r[u].sum() + r[~u].size""",
    "a row that shrinks": """
        v = r * 2
        for _ in range(i + 1):
            v = (v[1:] + v[:-1]) / 2
        y[i] = v.sum() + len(v)""",
    "a product of products": """
        m = np.outer(r, w)[:5, :5]
        y[i, :4] = (m @ m @ m.T)[i, :4] + (m @ np.tanh(m @ m[0]))[0]""",
}
EXPRESSIONS = {
    "indices": """
        r[PERM]; w[k[i]]; x[i, k[i]]; x[k[i], np.arange(N)]; x[OPP][1]; x[OPP, 1].sum()
        x[i, T].sum(); x[:, PERM][i]; r[[0, -1]].sum()""",
    "masks": """
        r[r > 0].sum(); r[r > 0].size; len(w[r > 0]); np.sum(r[r > 0] * w[r > 0]); x[x > 0].mean()
        x[k[:, 0] >= 1].mean(axis=0); np.sort(r[r > -1])[0]; np.median(r[r > -1])
        np.where(r > -1)[0][-1]; np.nonzero(x > 0)[1].sum(); np.flatnonzero(r > -1)[0]
        np.argwhere(x > 0)[1, 1]""",
    "axes": """
        (r[:, None] - w[None, :]).max(axis=1); (x / x.sum(axis=1, keepdims=True))[i]
        r - r.max(keepdims=True); x[None].sum(axis=(0, 1)); x[..., 0].sum(); x[i, np.newaxis][0]
        (r - w)[1:].sum(); (r - w)[::-1]; (x - w)[1:, ::2].sum(); (x - w)[:, 1].sum()
        (x - w).T[0, 1]; x.reshape(N, -1)[:, i]; x.ravel()[i : i + N]; x.T.flatten()[:N]
        np.reshape(r, (1, N))[0]""",
    "joining": """
        np.concatenate(([0], r[:-1])); np.concatenate((r[2:], k[i, :2]))
        np.concatenate((x, x), axis=1).sum(axis=0)[1 : N + 1]; np.stack([r, w]).max(axis=0)
        np.stack([r, w], axis=-1)[:, 1]; np.array([r, w])[i % 2]; np.vstack((r, x))[i]
        np.hstack((1, r[1:])); np.column_stack((r, w))[:, 0]; np.append(r[1:], 5)
        np.append(1.5, r[1:]); np.roll(r, i); np.roll(np.roll(r, -1), 3); np.roll(x, 1, axis=0)[i]
        np.roll(x, 2)[1]; np.roll(x, (1, 2), (0, 1))[0]; np.tile(r[:2], 20)[:N]
        np.tile(r, (2, 1))[1]; np.repeat(r, 2)[:N]; np.flip(r); np.flip(x, 0)[i]; np.fliplr(x)[i]
        np.flip(x)[0]""",
    "making": """
        np.linspace(0, s, N); np.linspace(1, 2, len(r), endpoint=False); np.diag(r)[i]
        np.diag(x).sum(); np.diag(x, 1).sum(); np.diag(r, -1)[i, :N]; np.tril(x)[i]
        np.triu(x, 1)[i]; np.eye(N)[i]; np.identity(N)[0]; np.kron(x[:2, :2], np.eye(2))[i].sum()
        np.kron(r[:2], w[:2])[i]; np.meshgrid(r, w[:3])[0][1]
        np.meshgrid(w[:3], r, indexing="ij")[1][0]; np.convolve(r, w[:3], "same")
        np.convolve(r, w)[2 : N + 2]; np.convolve(r, (1, 2), mode="valid").sum()
        np.convolve(w[:2], r, "same"); np.correlate(r, w[:2], "same"); np.correlate(r, w)[0]
        np.correlate(w[:2], r, "full")[1:]; np.hanning(N); np.hamming(len(r)); np.blackman(N)
        np.pad(r, 2)[:N]; np.pad(r, (2, 1), mode="edge")[:N]; np.pad(r, 3, "reflect")[-N:]
        np.pad(x, 1, "wrap")[0, :N]; np.pad(r, 1, constant_values=3)[:N]; np.take(r, k[i])
        np.take(x, i, axis=0); np.diff(x, axis=0)[i]; np.diff(r, 2).sum(); np.diff(r * w).sum()
        np.polyval([1, s, 2], r)""",
    "statistics": """
        np.cumprod(r); np.maximum.accumulate(r); k[i].cumsum(); (r + 1).cumprod()
        np.percentile(r, 30); np.quantile(x[:2, :3], 0.5); np.percentile(k[i], [25, 100])[0]
        np.median(x, axis=0); np.nanmax(np.log(r + 1)); np.nanmin(np.log(x + 2), axis=0)
        np.nanstd(np.log(r + 1)); np.nanargmax(np.log(r + 1)); np.nanmedian(np.log(r[:5] + 1))
        np.nanmean(np.log(x + 2), axis=0); np.nanvar(np.log(x + 2), axis=0, ddof=1)
        np.nanmax(k[i]); np.average(x, axis=0, weights=w[:1] + x[:, 0] ** 2)
        np.average(r, weights=w * w); np.ptp(x, axis=0); np.cov(r, w)[0, 1]
        np.corrcoef(r, w)[0, 1]; np.cov(x[:, :3], rowvar=False)[1, 2]""",
    "counting": """
        np.bincount(k[i], minlength=4)[i]; np.bincount(k[i], r, 20)[1]
        np.histogram(r, 5, (-1, 1))[0][i]; np.histogram(r, bins=3)[0][2]
        np.histogram(r, [-1, 0, 3])[0][1]; np.digitize(r, [-1, 0, 1])
        np.interp(r, (-1, 0, 2), w[:3]); np.searchsorted(np.sort(w), r); len(np.unique(k[i]))
        np.unique(k[i])[-1]; np.isin(k[i], (1, 2)); 2 * np.array_equal(r, x[1])
        4 * np.allclose(r, x[2]); np.trapezoid(r, dx=0.5); np.trapezoid(r, w); np.gradient(r, 0.1)
        np.linalg.norm(r, 1); np.linalg.norm(r, ord=np.inf); np.linalg.norm(x, 3, axis=0)
        np.linalg.norm(x, 1); np.linalg.norm(x, "fro"); np.linalg.norm(r, 2)
        np.sum(r, dtype=np.float64); k[i].sum(dtype=np.uint8); np.mean(k[i], dtype=f32)""",
    "numbers": """
        np.round(r, 2); r.round(1); np.round(r); round(s, 1); np.clip(r, a_min=0, a_max=None)
        r.clip(max=0); sum(map(abs, r)); max(map(lambda a, b: a * b, r, w))
        list(map(int, (s, 2.5)))[1]; math.isqrt(10**i + 15); math.isclose(s, s)
        math.fsum(v for v in r); math.fsum(r); math.modf(s * 9)[0]; math.modf(s * 9)[1] * 2
        math.frexp(s * 99)[0]; math.frexp(s * 99)[1]; math.ldexp(s, i + 2); math.lcm(i, 6)
        math.perm(5, i); math.fmod(s * 9, 2); np.fmod(k[i] - 2, 2); np.reciprocal(r)
        np.signbit(r); math.prod(r[:2])""",
    "algebra": """
        np.linalg.cholesky(x[:3] @ x[:3].T)[2, i]; np.linalg.matrix_power(x[:3, :3], i + 3)[0, 1]
        ((x[:, None] * x) @ w)[i, 1]; np.dot(x[:2, None] + x[:3], x.T)[1, i, 4]
        np.array(range(N)); np.asarray(r, dtype=f32); np.inner(r, w)
        sorted(r[:3], reverse=True)[0]; np.array([x[j % 5, 0] for j in range(25)]).sum()
        np.full_like(r, 2, dtype=i32); sum(v * j for j, v in enumerate(reversed(r * 2)))
        np.clip(x[:, None, :3] + r[:, None], w[:3] * 0.1 - 1, w[:3] * 0.1 + 1).sum()
        np.abs(np.fft.ifft(np.fft.fft(r[:5]) * 2))[1]; np.fft.rfft(r)[1].imag""",
    "along an axis": """
        np.cumsum(x, axis=0)[i]; np.cumsum(x[:2])[3]; np.sort(x, axis=0)[i]; np.argsort(x[:2])[1]
        np.percentile(x, 40, axis=0); np.maximum.reduce(r); np.add.reduce(k[i])
        np.subtract.outer(r, w)[1]; np.swapaxes(x, 0, -1)[1, i]; np.size(x[1:])
        np.unravel_index(np.argmax(x), x.shape)[1]; np.unique(k[i], return_counts=True)[1][-1]""",
    "small things": """
        np.arange(0.0, 1.0, 0.3).sum(); np.logspace(0, 1, N); np.float_power(2, r); np.fix(r * 3)
        np.diff(r, prepend=0); np.delete(r, i - 1)[1]; np.split(r[:4], 2)[1].sum(); r.repeat(2)[3]
        np.fft.fftfreq(N, 0.1); np.fft.fftshift(r); np.float32([1, s])[1]; x[:3, :3].trace()
        np.nan_to_num(1 / k[i], posinf=7); np.mean([v * v for v in r]); (1, 2, 0).index(i)
        sorted(range(4), key=lambda j: k[i, j] // 2, reverse=True)[i]; [0, 1, 1].count(i)
        sorted(r[:3], key=abs)[0]; sum(x[a, b] * a for a, b in np.ndindex(2, 3))
        sum(a * b for a, b in product((1, s), range(3)))""",
    "others": """
        np.select([r > 1, r > 0], [w, 2.0], -1); np.bincount(k[i]).argmax()
        np.bincount(k[i], weights=r)[0]; np.linalg.solve(x[:3, :3], x[:3, 1:3]).sum()
        np.linalg.inv(x[:3, :3])[i, 0]; np.linalg.inv(k[:2, :2] + 5 * np.eye(2))[0, 0]
        np.sort(x[max(i - 1, 0) : i + 2, max(i - 1, 0) : i + 2], axis=None)[1]; x[[0, 1], :][0]
        x[:, None][i, 0]; x[[[0], [1]], [1, 2]].sum(); x[None, [0, 1], :][0, 1]
        x[:, :, None][0, :, [0, 0]].shape[0]; np.concatenate((k[i, :2], r))[:N].sum()
        np.sum([r, w], axis=0); np.mean([1, s]); np.max([r, w], 0); np.sum(r > 0); (r > 0).mean()
        np.dot([1, 2], r[:2]); np.minimum([1, 2], s).sum(); np.abs([s, 1]).sum()""",
}
SLOW = "others", "along an axis"
COMPILED_IN_CI = ("edit distance", 21), ("complex matrices", 4), ("scatter", 4)


def cases(table, in_ci):
    return pytest.mark.parametrize(
        ("backend", "name", "width"),
        [
            pytest.param(*case, marks=[] if in_ci(*case) else [pytest.mark.exhaustive])
            for case in product(registry.NAMES, table, (4, 21))
        ],
        indirect=["backend"],
    )


def check(backend, body, width, *results):
    random = np.random.default_rng(0)
    names = {"N": width, "OPP": [2, 0, 1], "T": (2, 0, 1), "PERM": random.permutation(width)}
    names["product"] = product
    arrays = {"x": normal(5, width), "w": normal(width), "z": normal(5, width, dtype=np.complex64)}
    arrays["k"] = random.integers(0, 4, (5, width), np.int32)
    y = np.zeros((3, *results, width), np.float32)
    agrees(backend, f"r, s = x[i], x[i, 0]\n{body}", 3, names, rtol=1e-4, y=y, **arrays)


@cases(PROGRAMS, lambda backend, *case: backend == "sim" or case in COMPILED_IN_CI)
def test_programs(backend, name, width):
    check(backend, textwrap.dedent(PROGRAMS[name]), width)


@cases(
    EXPRESSIONS, lambda backend, name, width: (backend, width) == ("sim", 21) and name not in SLOW
)
def test_expressions(backend, name, width):
    texts = [text.strip() for text in EXPRESSIONS[name].strip().replace("\n", ";").split(";")]
    check(backend, "\n".join(f"y[i, {k}] = {t}" for k, t in enumerate(texts)), width, len(texts))


def test_a_mask_of_a_row_that_no_thread_could_hold(backend):
    body = "y[i] = x[i]\ny[i, y[i] < 0] = x[i, x[i] > 2].mean()"
    x = normal(2, 9000 if backend == "cpu" else 30)
    x[:, 7] = 3
    agrees(backend, body, 2, x=x, y=np.zeros_like(x))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("d = y[i] * 2\ny[i, 0] = 1\ny[i, 1] = sum(d)", "reads y, which may have changed"),
        ("d = y[i] * 2\nfor k in range(3):\n    y[i, k] = d[0]", "may have changed"),
        ("d = (y[i] * 2) + 1\natomic.add(y, (i, 0), 1)\ny[i, 1] = d[0]", "may have changed"),
        ("y[i] = np.roll(y[i], 1)", "has yet to read"),
        ("t = 0\nfor row in x:\n    t = t + row\ny[i] = t", "in a row of an array argument"),
        ("d = x[i] * 2\nd[0] = 1", "in a row of an array argument"),
        ("a = x[i, :3] * vec(1, 2, 3)\nb = a\nb += 1\ny[i, :3] = a", "b has another name"),
        ("v = x[i, :3] * vec(1, 2, 3)\nv[v < 0] = 0", r"where\(mask, new, v\)"),
        ("v = np.zeros(20)\nfor k in range(3):\n    v = np.append(v, 1)", "may grow"),
        ("v = np.zeros(20, i32)\nif i:\n    v = np.zeros(20)\ny[i, 0] = v[0]", "one dtype"),
        ("v = np.zeros(int(x[i, 0]))", r"as in min\(n, 64\)"),
        ("v = np.zeros(2, f32)\nv[0] = 1j", "dtype=complex"),
        ("a = [1, 2]\nb = a\na += [3]", "cannot change its length"),
        ("a = [1, 2]\na.append(3)", "keep a count"),
        ("a = [1, 2, 3]\na[:2] = [5]", "lengths of 2 and 1"),
        ("TABLE[0] = 1", "own lists"),
        ("y[i, 0] = x[i, [0, 1], None, 0].sum()", "too many indices"),
        ("y[i, 0] = x[i, [0.5]].sum()", "must be an integer"),
        ("y[i, 0] = x[i, :6].reshape(4, -1).sum()", "lengths of 6 and 4"),
    ],
)
def test_refusals(body, words):
    x, y = np.zeros((2, 2, 9000), np.float32)
    with pytest.raises(pg.CompileError, match=words):
        from_body(body, TABLE=[1, 2]).on("sim").over(2)(x, y)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[i, :2] = x[i, [0, 30 + i]]", r"x\[\d, 3\d\] is outside x"),
        ("y[i, :2] = x[i, 5:][[0, -i]]", "is outside"),
        ("y[i, 0] = x[i][x[i, 1:] > 0].sum()", "lengths of 30 and 29"),
        ("y[i, x[i] > 0] = x[i]", "lengths of .* and 30"),
        ("y[i, 0] = x[i, x[i] > 9].max()", "no items to choose from"),
        ("y[i, 0] = np.bincount([1, 3 + i], minlength=4)[0]", "below minlength"),
    ],
)
def test_faults(body, words):
    with pytest.raises(pg.KernelError, match=words):
        from_body(body).on("sim").over(2)(normal(2, 30), normal(2, 30, seed=1))
