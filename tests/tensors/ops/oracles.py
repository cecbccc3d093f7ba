"""Plain NumPy, in float64, for the ops that NumPy lacks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def sample(shape, dtype=np.float32, seed=0):
    """Integers span their whole range, so that products wrap."""
    generator, dtype = np.random.default_rng([seed, *shape]), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(generator.random(shape) < 0.15)
    if dtype.kind == "f":
        return np.asarray(generator.standard_normal(shape), dtype)
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def softmax_times(scores, v, causal=False):
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True) @ v.astype(np.float64)


def attention(q, k, v, scale=None, causal=False):
    scale = max(q.shape[-1], 1) ** -0.5 if scale is None else scale
    with np.errstate(invalid="ignore"):
        scores = scale * (q.astype(np.float64) @ k.astype(np.float64).mT)
    return softmax_times(scores, v, causal)


def conv2d(x, weight, bias=None, stride=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1)):
    """`padding` is as for np.pad."""
    x = np.pad(x.astype(np.float64), ((0, 0), (0, 0), *padding))
    reach = [(n - 1) * gap + 1 for n, gap in zip(weight.shape[2:], dilation, strict=True)]
    windows = sliding_window_view(x, reach, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    y = np.einsum("ncyxij,fcij->nfyx", windows, weight.astype(np.float64))
    return y if bias is None else y + bias[:, None, None]
