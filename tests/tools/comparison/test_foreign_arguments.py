"""`pg.compare` takes other libraries' arrays, and changes none of them."""

import numpy as np
import pandas as pd
import pytest

import playground as pg


class Lender:
    def __init__(self, data):
        self.data = np.array(data, np.float32)

    def __array__(self, dtype=None, copy=None):
        return self.data


class Unique(Lender):
    def __deepcopy__(self, memo):
        raise TypeError("there is only one of me")


@pg.kernel
def add(x, y, k=1):
    i = pg.index()
    y[i] += k * x[i]


def launch(x, y, k=1):
    assert isinstance(y, Lender)
    add(x, y, k)


@pytest.mark.parametrize("subject", [add, launch])
@pytest.mark.parametrize(("zero", "start"), [((), 5), ("y", 0)])
def test_arguments_keep_their_class_and_their_values(backend, subject, zero, start):
    def reference(x, y, k):
        y.data += k * x.to_numpy()
        return y

    x, y = pd.Series([1, 2], dtype="float32"), Lender([5, 5])
    result = pg.compare(subject, x, y, ref=reference, zero=zero, on=backend)
    assert result.ok and result.runs[backend].outputs["y"].tolist() == [start + 1, start + 2]
    assert y.data.tolist() == [5, 5]
    y.data[:] = x[:] = 100
    (run,) = result._report.rerun({"k": 2}).runs
    assert run.verdict == "pass" and run.outputs["y"].values.tolist() == [start + 2, start + 4]


def test_an_object_that_cannot_be_copied_is_safe_as_a_numpy_array():
    y = Unique([5, 5])
    result = pg.compare(add, [1, 2], y, ref=lambda x, y: np.add(y, x, out=np.asarray(y)), on="cpu")
    assert result.ok and y.data.tolist() == [5, 5]


def test_a_function_may_take_a_table_that_is_no_array():
    def total(table):
        return table.pop("a") + 1

    table = pd.DataFrame({"a": [1, 2], "name": ["p", "q"]})
    assert pg.compare(total, table, ref=[2, 3], on="cpu").ok and "a" in table
