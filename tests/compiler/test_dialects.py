"""A plain kernel has Numba's meaning just if it, or something that it may call, names `cuda`."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import playground as pg
from playground import Comptime, cuda
from playground.cuda import grid, random


def position(scale=1):
    return cuda.grid(1) * scale


def through(inner=position):
    return inner()


class Cursor(NamedTuple):
    step: int

    def here(self):
        return self.start * self.step

    @property
    def start(self):
        return grid(1)


class Indexed(NamedTuple):
    step: int

    def __getitem__(self, offset):
        return pg.cuda.grid(1) * self.step + offset


@dataclass(frozen=True)
class Options:
    """Only the host uses `cuda` here."""

    step: int

    def __post_init__(self):
        assert cuda.warpsize

    def upload(self, x):
        return cuda.to_device(x)

    @property
    def warp(self):
        return cuda.warpsize


class Hidden:
    @property
    def function(self):
        return position


TABLE, BOUND, OPTIONS, HIDDEN = {"f": position}, partial(position, 1), Options(1), Hidden()


def by_helper(y):
    y[through()] = 0.1


def by_table(y):
    y[TABLE["f"]()] = 0.1


def by_partial(y):
    y[BOUND()] = 0.1


def by_method(y):
    y[Cursor(1).here()] = 0.1


def by_operator(y, cursor=Indexed(1)):  # noqa: B008
    y[cursor[0]] = 0.1


def by_argument(y, f: Comptime = position):
    y[f()] = 0.1


def with_host_methods(y):
    y[0] = 0.1 * OPTIONS.step * (OPTIONS.warp // 32)


def with_a_namesake(y):
    y[0] = 0.1 + 0 * random.uniform(1, pg.index())


def dialect_of(function):
    y, kernel = np.zeros(1, np.float32), pg.kernel(function).on("sim")[1, 1]
    kernel(y)
    assert y[0] == np.float32(0.1)
    (typed,) = kernel.compiler.every_typed()
    return typed.lowered.dialect.name


@pytest.mark.parametrize(
    "function", [by_helper, by_table, by_partial, by_method, by_operator, by_argument]
)
def test_cuda_is_found_wherever_the_kernel_can_reach_it(function):
    assert dialect_of(function) == "numba"


@pytest.mark.parametrize("function", [with_host_methods, with_a_namesake])
def test_cuda_that_the_kernel_cannot_reach_changes_nothing(function):
    assert dialect_of(function) == "playground"


def test_cuda_that_only_the_host_can_find_needs_the_decorator():
    def hidden(y):
        y[HIDDEN.function()] = 0.1

    with pytest.raises(pg.CompileError, match=r"Put @cuda\.jit on the kernel"):
        dialect_of(hidden)
    y = np.zeros(1, np.float32)
    cuda.jit(hidden).on("sim")[1, 1](y)
    assert y[0] == np.float32(0.1)
