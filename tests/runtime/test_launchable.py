"""A kernel in a language that the tools have never heard of works with them all."""

import numpy as np
import pytest
from kernel_text import from_text

import playground as pg
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.call import Call, Settings
from playground.runtime.launcher import launch


class Assignment(BaseKernel):
    """Its whole text is one assignment to an element of y."""

    description = "an assignment"
    stored_parameters = frozenset("y")

    def __init__(self, text):
        self.__name__, self.settings = "assignment", Settings()
        self._compiler = from_text(f"def assignment(x, y):\n    i = index()\n    {text}").compiler

    @property
    def parameters(self):
        return self._compiler.definition.parameters

    def bind_arguments(self, args, kwargs):
        return dict(zip(self.parameter_names, args, strict=False), **kwargs)

    def prepare(self, values):
        return Call(self._compiler, self.settings, values, on_copies=True)

    def __call__(self, *args, **kwargs):
        launch(self._compiler, self.settings, [*self.bind_arguments(args, kwargs).values()])


def arrays(n=64):
    return np.arange(1, n + 1, dtype=np.float32), np.zeros(n, np.float32)


@pytest.mark.parametrize(("factor", "ok"), [(2, True), (2.000002, False)])
def test_it_is_judged_in_float64(factor, ok):
    kernel = Assignment(f"y[i] = {factor} * x[i]")
    assert pg.compare(kernel, *arrays(), ref=lambda x: 2 * x, on="sim").ok is ok


def test_it_is_checked_for_races():
    kernel = Assignment("y[0] = x[i]")
    assert [finding.kind for finding in pg.check(kernel, *arrays()).findings] == ["race"]
    assert "race" in pg.compare(kernel, *arrays(), on="sim", partial=True).runs["sim"].reason


def test_it_is_configured_and_swept():
    kernel, (x, y) = Assignment("y[i] = 2 * x[i]").on("sim"), arrays()
    kernel.over(3)(x, y)
    assert y[:4].tolist() == [2, 4, 6, 0]
    assert pg.sweep(kernel, arrays, [16], ref=lambda x: 2 * x).ok
    assert not pg.sweep(kernel, arrays, [16], ref=lambda x: 3 * x).ok
