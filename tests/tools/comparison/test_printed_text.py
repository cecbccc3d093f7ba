"""`pg.compare` prints once what its many runs print."""

import numpy as np
import pytest

import playground as pg


@pg.kernel
def greet(y):
    print("hello", pg.index())
    y[pg.index()] = 1


@pg.kernel
def mutter(y):
    if y.size > 5:
        print("never")
    y[pg.index()] = 1


@pg.kernel
def insist(y):
    print("checking", y[0], end="")
    assert y[pg.index()] > 0


def test_back_ends_that_agree_print_once(both_backends, capsys):
    def ones():
        print("reference")
        return 1

    assert pg.compare(greet, np.zeros(2), ref=ones).ok
    assert capsys.readouterr().out == "reference\nhello 0\nhello 1\n"


def test_different_texts_stand_under_their_names(both_backends, capsys):
    pg.compare({"a": greet, "b": mutter}, np.zeros(1))
    assert capsys.readouterr().out == (
        "a on wgsl and a on cpu printed:\nhello 0\nb on wgsl and b on cpu printed nothing.\n"
    )


def test_a_failed_assert_goes_in_the_run_and_keeps_the_text(backend, capsys):
    error = pg.compare(insist, np.zeros(1, np.int32), on=backend).runs[backend].error
    assert isinstance(error, pg.KernelError) and isinstance(error, AssertionError)
    assert capsys.readouterr().out == "checking 0"


def test_a_function_prints_once_too(both_backends, capsys):
    def twice(y):
        greet(y)
        print("done")

    assert pg.compare(twice, np.zeros(1)).ok
    assert capsys.readouterr().out == "hello 0\ndone\n"


def test_a_function_that_faults_or_raises_keeps_its_text(both_backends, capsys):
    assert not pg.compare(lambda y: insist(y), np.zeros(1, np.int32)).ok
    assert capsys.readouterr().out == "checking 0"
    with pytest.raises(ZeroDivisionError):
        pg.compare(lambda y: print("about to") or 1 / 0, np.zeros(1))
    assert capsys.readouterr().out == "about to\n"
