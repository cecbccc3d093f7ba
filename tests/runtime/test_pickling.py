"""A kernel is pickled as a function is."""

import copy
import multiprocessing
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import playground as pg
from playground import cuda, index, ops


@pg.kernel
def fill(y, value: pg.Comptime[int] = 1):
    y[index()] = value


@cuda.jit
def number(y):
    y[cuda.grid(1)] = cuda.grid(1)


def plain(y):
    y[index()] = 2


renamed = pg.kernel(plain)
first_three = fill.over(3)
first_half = fill.over(lambda y: y.size // 2)


def launched(kernel):
    y = np.zeros(4, np.int32)
    kernel(y)
    return y.tolist()


@pytest.mark.parametrize(
    "kernel", [fill, number, renamed, first_three, *ops.matmul.kernels], ids=repr
)
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_kernel_at_the_top_of_a_module_comes_back_as_itself(kernel, protocol):
    assert pickle.loads(pickle.dumps(kernel, protocol)) is kernel


def test_a_launch_keeps_its_settings_in_another_process():
    kernels = [fill.on("sim"), fill.unchecked().over(2).on("sim"), number[1, 3].on("sim")]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(launched, kernels)) == [[1] * 4, [1, 1, 0, 0], [0, 1, 2, 0]]
    assert pickle.loads(pickle.dumps(kernels[1])).settings == kernels[1].settings
    assert b"playground" not in pickle.dumps(kernels)


def test_a_kernel_with_no_such_name_is_refused_and_not_taken_for_another():
    tuned = fill.on("sim").tune(np.zeros(4, np.int32), value=[7], ref=lambda y: y * 0 + 7)
    for kernel in (pg.kernel(plain), tuned, number[1, 3, 0, 64]):
        with pytest.raises(pickle.PicklingError, match="a name at the top level"):
            pickle.dumps(kernel)
        assert copy.deepcopy(kernel).settings == kernel.settings


def test_a_tuned_kernel_may_have_its_name_in_another_module(monkeypatch):
    tuned = fill.on("sim").tune(np.zeros(4, np.int32), value=[7], ref=lambda y: y * 0 + 7)
    monkeypatch.setattr(sys.modules["__main__"], "tuned", tuned, raising=False)
    assert pickle.loads(pickle.dumps(tuned)) is tuned
    assert launched(pickle.loads(pickle.dumps(tuned.over(2)))) == [7, 7, 0, 0]


def test_a_function_in_a_named_kernels_launch_need_not_be_pickled():
    assert launched(pickle.loads(pickle.dumps(first_half.on("sim")))) == [1, 1, 0, 0]


def test_a_scripts_other_names_for_a_kernel_are_not_relied_on(monkeypatch):
    main, kernel = sys.modules["__main__"], pg.kernel(plain)
    kernel.__module__ = "__main__"
    named = {"_": kernel, "short": kernel.on("sim").over(1), "plain": kernel}
    for name, value in named.items():
        monkeypatch.setattr(main, name, value, raising=False)
    pickled = pickle.dumps([named["short"], kernel])
    main._ = main.short = None
    short, itself = pickle.loads(pickled)
    assert itself is kernel and launched(short) == [2, 0, 0, 0]


def test_an_error_crosses_processes():
    with pytest.raises(pg.BoundsError) as caught:
        launched(fill.on("sim").over(5))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
