"""The corpus's kernels give NumPy's results on each back end, and the checker finds nothing."""

import pytest
from corpus import CASES
from corpus.table import KERNEL_FILES, module_of

import playground as pg

each_case = pytest.mark.parametrize("case", CASES, ids=str)


def test_each_kernel_has_a_case():
    found = [name for path in set(KERNEL_FILES.values()) for name in module_of(path).kernels]
    assert sorted(found) == sorted(map(str, CASES))


def test_a_kernel_that_does_nothing_would_fail():
    for case in CASES:
        assert case.launch.differences(case.launch.fresh(), case.launch.expected()), case


@pytest.mark.slow
@each_case
def test_results(case, backend, capsys):
    assert case.launch.differences(case.run(backend), case.launch.expected()) == []
    assert capsys.readouterr().out == "thread 19 of 32:  12.50%\n" * (str(case) == "report")


@each_case
def test_no_false_alarm(case):
    trace, _ = case.call(pg.check)
    assert not trace.findings, trace
