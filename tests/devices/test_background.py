"""The threads on which native compilers run."""

import os
import textwrap
import threading

import pytest
from own_process import run

from playground.devices import background


def test_work_that_was_left_behind_holds_up_no_other():
    release = threading.Event()
    stuck = background.in_background(release.wait)
    try:
        assert background.in_background(lambda: 7).result(timeout=60) == 7
        assert not stuck.done()
    finally:
        release.set()


def test_threads_are_used_again_even_after_an_error():
    def fail():
        raise KeyError(threading.current_thread())

    errors = [background.in_background(fail).exception(timeout=60) for _ in range(200)]
    assert len({error.args[0] for error in errors}) < 100


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parents_thread():
    while not background._idle:
        background.wait(background.in_background(int))
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = background.in_background(lambda: 7).result(timeout=20)
        finally:
            os._exit(status)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_a_step_that_fails_is_silent_and_the_next_one_runs(capfd):
    done = []
    background.warm_up([lambda: 1 / 0, lambda: done.append(1)]).result(timeout=100)
    assert done == [1] and capfd.readouterr() == ("", "")


SLOW_STEP = """
import threading, time
from playground.devices import background

started, done = threading.Event(), []

def step():
    started.set()
    time.sleep(0.2)
    done.append(print("stepped", flush=True))

background.warm_up([step])
started.wait()
"""


def test_an_exit_waits_for_the_current_step():
    assert run(SLOW_STEP) == ["stepped"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_fork_waits_for_the_current_step_and_leaves_no_lock_held():
    script = """
        if (child := os.fork()) == 0:
            background.warm_up([lambda: print("child", len(done), flush=True)]).result(60)
            os._exit(0)
        os.waitpid(child, 0)
        background.warm_up([lambda: print("parent")]).result(60)
    """
    assert run(SLOW_STEP + textwrap.dedent(script)) == ["stepped", "child 1", "parent"]
