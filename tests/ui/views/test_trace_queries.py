"""What the Threads tab is told, against values worked out by hand."""

import json

import numpy as np
import pytest
from kernel_text import from_text

import playground as pg
from playground.tools.checking import inspector
from playground.ui.views.widget.threads import ThreadAnswers

REDUCTION = """
    def total(v, sums):
        s = shared(8, f32)
        t = thread_idx.x
        s[t] = v[global_idx.x]
        barrier()
        stride = 4
        while stride > 0:
            if t < stride:
                s[t] += s[t + stride]
            barrier()
            stride //= 2
        if t == 0:
            sums[block_idx.x] = s[0]
"""
ACTIVE, PARTLY, MASKED, RETURNED, ABSENT = "43210"


def asker(text, *arguments, **launch):
    answers = ThreadAnswers(pg.check(from_text(text), *arguments, **launch)._result)
    return lambda kind, **request: json.loads(json.dumps(answers.answer({"kind": kind, **request})))


def zeros(*shape):
    return np.zeros(shape, np.float32)


def facts(answer):
    return [(g["label"], g["name"], g["mode"], g["count"], g["members"]) for g in answer["groups"]]


def steps(ask, thread, barriers=False):
    first = ask("step", thread=thread, step=0, barriers=barriers)["step"]
    places = first["stops"] if barriers else range(first["count"])
    return [ask("step", thread=thread, step=at, barriers=barriers)["step"] for at in places]


def variables(step):
    return {variable["name"]: variable["value"] for variable in step["variables"]}


@pytest.fixture(scope="module")
def reduction():
    return asker(REDUCTION, np.arange(16, dtype=np.float32), zeros(2), grid=2, block=8)


def test_what_a_thread_touched(reduction):
    # Thread 9 is t = 1 of the second block, so it adds at strides 4 and 2.
    assert facts(reduction("thread", thread=9)) == [
        ("line 4", "v", "read", 1, [9]),
        ("line 4", "s", "write", 1, [1]),
        ("line 9", "s", "read", 4, [1, 3, 5]),
        ("line 9", "s", "write", 2, [1]),
    ]


def test_who_touched_a_shared_element_is_asked_of_one_block(reduction):
    assert facts(reduction("touchers", array=0, offset=2, block=1)) == [
        ("line 4", "s", "write", 1, [10]),
        ("line 9", "s", "read", 2, [8, 10]),
        ("line 9", "s", "write", 1, [10]),
    ]


def test_who_touched_a_global_element_is_asked_of_all_blocks(reduction):
    found = reduction("touchers", array=2, offset=1, block=0)
    assert facts(found) == [("line 13", "sums", "write", 1, [8])]


def test_stepping_by_line(reduction):
    run = steps(reduction, 9)
    lines = [int(step["label"].split()[1]) for step in run]
    assert lines == [3, 4, 5, 6, *[7, 8, 9, 10, 11] * 3, 7, 12, 13]
    assert run[0]["values"] == [[None] * 8]
    second = run[11]  # the addition at stride 2
    assert second["activity"] == ACTIVE * 2 + MASKED * 6
    assert list(map(float, second["values"][0])) == [44, 48, 24, 26, 12, 13, 14, 15]
    moves = [(move["mode"], move["members"], move["own"]) for move in second["moves"]]
    assert moves == [("read", [0, 1, 2, 3], [1, 3]), ("write", [0, 1], [1])]
    assert variables(second) == {"t": "1", "stride": "2"}


def test_stepping_by_barrier(reduction):
    run = steps(reduction, 0, barriers=True)
    assert [step["values"][0][0] for step in run] == ["0.0", "4.0", "12.0", "28.0", "28.0"]
    assert [step["barrier"] for step in run] == [True] * 4 + [False]
    assert run[1]["activity"] == ACTIVE * 4 + PARTLY * 4


def test_a_loop_counter_keeps_its_last_value_and_a_name_its_latest():
    text = """
        def count(y, n):
            i = index()
            if i == 0:
                return
            x = i + 10
            for k in range(i):
                y[i] += x
            x = y[i] / 8
            y[i] = x
    """
    last = steps(asker(text, zeros(3), 0), 2)[-1]
    assert variables(last) == {"i": "2", "x": "3.0", "k": "1"}
    assert last["activity"] == RETURNED + ACTIVE * 2 + ABSENT * 253


def test_a_block_sees_what_earlier_blocks_wrote():
    text = """
        def ticket(counter, y):
            mine = atomic.add(counter, 0, 1)
            y[mine] = 1
    """
    ask = asker(text, np.zeros(1, np.int32), zeros(160 * 256), grid=160, block=256)
    assert facts(ask("thread", thread=40_000))[1] == ("line 3", "y", "write", 1, [40_000])
    (group,) = ask("touchers", array=0, offset=0, block=0)["groups"]
    assert (group["mode"], group["count"], group["cut"]) == ("atomic", 40_960, True)
    assert group["members"] == list(range(4096))


def test_an_access_out_of_bounds_is_listed_and_marks_nothing():
    ask = asker("def shift(x, y):\n    i = index()\n    y[i] = x[i + 1]", zeros(4), zeros(4))
    read, write = ask("thread", thread=3)["groups"]
    assert (read["outside"], read["members"], write["members"]) == (True, [], [3])


def test_two_arrays_of_one_name_stay_apart():
    text = """
        def twice(y):
            t = thread_idx.x
            s = shared(2, f32)
            s[t] = 1
            y[t] = s[t]
            s = shared((2, 3), f32)
            s[t, 2] = 2
            y[t] += s[t, 2]
    """
    ask = asker(text, zeros(2), grid=1, block=2)
    titles = [array["title"] for array in ask("outline")["arrays"]]
    assert titles == ["s #1, line 3", "s #2, line 6", "y"]
    assert steps(ask, 0)[-1]["values"] == [["1.0", "1.0"], [None, None, "2.0"] * 2]


def test_a_long_run_is_cut_and_says_so(reduction, monkeypatch):
    assert not reduction("step", thread=0, step=0, barriers=False)["step"]["cut"]
    monkeypatch.setattr(inspector, "MOST_STEPS", 6)
    ask = asker(REDUCTION, zeros(8), zeros(1), grid=1, block=8)
    step = ask("step", thread=0, step=99, barriers=False)["step"]
    assert (step["count"], step["cut"], step["label"]) == (6, True, "line 8")


@pytest.mark.parametrize(("width", "conflict"), [(32, ("32-way", True)), (33, ("none", False))])
def test_the_figures_beside_a_line(width, conflict):
    text = f"""
        def transpose(x, y):
            tile = shared((32, {width}), f32)
            tx, ty = thread_idx.x, thread_idx.y
            tile[ty, tx] = x[tx, ty]
            barrier()
            if tx % 2 == 0:
                y[ty, tx] = tile[tx, ty] + tile[tx + 1, ty]
            y[ty, tx] = tile[tx, ty]
    """
    costs = asker(text, zeros(32, 32), zeros(32, 32), grid=1, block=(32, 32))("outline")["costs"]
    shown = {line: [f and (f["text"], f["bad"]) for f in row] for line, row in costs.items()}
    both = "1,024 global, 1,024 shared", False
    assert shown["0:4"] == [both, ("32, best 4", True), ("none", False), None]
    assert shown["0:6"] == [None, None, None, ("100%", True)]
    assert shown["0:8"] == [both, ("4", False), conflict, None]
