"""A race's hint names a cure that works, and its marks are on the accesses that race."""

import numpy as np
from kernel_text import from_text

import playground as pg


def findings(*lines):
    head = ["def k(y):", "s, t = shared(64, i32), thread_idx.x", "s[t] = t", "barrier()"]
    kernel = from_text("\n    ".join([*head, *lines, "barrier()", "y[t] = s[t]"]))
    return pg.check(kernel[1, 64], np.zeros(64, np.int32)).findings


def test_reading_a_neighbour_while_updating_ones_own_needs_a_barrier():
    (race,) = findings("if t: s[t] += s[t - 1]")
    assert {span.text for span in race.spans} == {"s[t]", "s[t - 1]"}
    assert "call barrier(), and then write" in race.hint and "atomic" not in race.hint


def test_a_test_and_a_write_of_one_element_need_an_atomic():
    races = findings("if t > s[0]:", "    s[0] = t")
    assert len(races) == 2
    assert all("atomic.max" in race.hint and "barrier" not in race.hint for race in races)
