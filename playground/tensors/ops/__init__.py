"""The op library, which users know as `playground.ops`."""

from playground.tensors.ops.convolution import conv2d
from playground.tensors.ops.cosines import cosine_table
from playground.tensors.ops.exact_attention import attention
from playground.tensors.ops.lookup_attention import table_attention
from playground.tensors.ops.normalising import layer_norm, sigmoid, softmax
from playground.tensors.ops.products import bmm, matmul
from playground.tensors.ops.reductions import argmax, argmin, max, mean, min, std, sum, var
from playground.tensors.ops.scans import cumsum
from playground.tensors.ops.transposition import transpose

__all__ = [
    "argmax",
    "argmin",
    "attention",
    "bmm",
    "conv2d",
    "cosine_table",
    "cumsum",
    "layer_norm",
    "matmul",
    "max",
    "mean",
    "min",
    "sigmoid",
    "softmax",
    "std",
    "sum",
    "table_attention",
    "transpose",
    "var",
]
