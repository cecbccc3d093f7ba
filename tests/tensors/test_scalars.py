"""An element or a total answers as NumPy's scalar does, and still fuses."""

import copy
import json
import math
import numbers
import pickle
from collections.abc import Iterable, Sized
from fractions import Fraction

import numpy as np
import pytest
from launch_log import watching

import playground as pg

NAMES = {module.__name__: module for module in (np, json, math, numbers, copy, pickle)}
NAMES |= {"np": np, "Fraction": Fraction, "Iterable": Iterable, "Sized": Sized}
QUESTIONS = [
    *("np.isscalar(s)", "np.isscalar(s + 1)", "np.isscalar(s.astype('i2'))", "np.iterable(s)"),
    *("np.isscalar(copy.deepcopy(s))", "np.isscalar(pickle.loads(pickle.dumps(s)))"),
    *("np.isscalar(s.reshape(1))", "np.isscalar(s[...])", "isinstance(s, Iterable | Sized)"),
    *("isinstance(s, numbers.Real)", "isinstance(s, numbers.Integral)", "len(s)", "list(s)"),
    *("s.is_integer()", "s.as_integer_ratio()", "s.hex()", "s.bit_count()", "s.denominator"),
    *("json.dumps(s)", "json.dumps({'loss': [s]}, indent=1)", "json.dumps(s, default=float)"),
    *("round(s)", "round(s, 1)", "math.floor(s)", "complex(s)", "hash(s)", "s.item()", "s.imag"),
    *("repr([s])", "str(s)", "f'{s:>9}'", "'%.2f' % s", "np.array([s, s])", "np.full(2, s)"),
    *("s.real", "s.conjugate()", "s.tolist()", "s.ndim", "np.atleast_1d(s)", "'abcdefghij'[s]"),
]


def answer(question, s):
    try:
        return repr(eval(question, NAMES, {"s": s}))
    except (TypeError, AttributeError) as error:
        return type(error)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "?"])
def test_it_answers_as_numpys_scalar(backend, dtype):
    x = np.array([1.25, 2, 4.5]).astype(dtype)
    t = pg.tensor(x, on=backend)
    for pick in (lambda a: a[1], lambda a: a.max()):
        got, expected = ({q: answer(q, pick(a)) for q in QUESTIONS} for a in (t, x))
        assert got == expected


def test_it_never_changes(backend):
    total = pg.tensor([1, 2], on=backend).sum()
    total.reshape(1)[0] = total[...][...] = 7
    with pytest.raises(TypeError):
        total[...] = 7
    assert total.numpy() == 3


def test_json_refuses_what_it_refused():
    for value in (object(), pg.tensor([1.0], on="sim")):
        with pytest.raises(TypeError, match="not JSON serializable"):
            json.dumps(value)


def test_it_stays_lazy_in_arithmetic():
    x = pg.tensor(np.arange(8.0), on="sim")
    with watching("sim") as seen:
        mean = x.mean()
        centred = x - mean / x[1]
        assert np.isscalar(mean) and isinstance(mean, pg.Tensor) and not seen.allocated
    assert centred.tolist() == (np.arange(8) - 3.5).tolist()
