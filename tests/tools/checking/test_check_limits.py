"""Corners of the checker: what its budgets count, and what counts as a read."""

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg
from playground.devices import registry


@pytest.mark.parametrize(("line", "found"), [("{}", []), ("y[i] = {}", ["uninitialized_read"])])
def test_an_exchange_reads_only_if_its_result_is_used(line, found):
    kernel = from_body("s = shared(2, i32)\ny[i] = 0\n" + line.format("atomic.exch(s, i, 1)"), "y")
    assert [finding.kind for finding in pg.check(kernel, np.zeros(2, int)).findings] == found


def test_tiny_blocks_are_charged_for_their_threads_alone(monkeypatch):
    monkeypatch.setattr(registry.simulator(), "memory", 2_000_000)
    assert pg.check(from_body("y[i] = 1", "y"), np.zeros(10_000, np.int32), block=1).ok


def test_findings_of_a_kind_are_capped_and_their_search_is_charged():
    def checked(lines):
        return pg.check(from_body("y[0] += i\n" * lines, "y"), np.zeros(1, int), over=8)

    few, many = checked(20), checked(40)
    assert len(many.findings) == 100 and not many.ok
    assert many._result.steps > 3 * few._result.steps


def test_atomics_on_one_shared_word_take_turns():
    kernel = from_body("s = shared(1, i32)\natomic.add(s, 0, 1)\ny[i] = 0", "y").block(32)
    lines = pg.check(kernel, np.zeros(32))._result.lines
    assert [costs.worst_conflict for (_, line), costs in lines.items() if line == 4] == [32]


def test_a_part_of_an_unassigned_vector_is_reported_by_the_vectors_name():
    kernel = from_body("if i < 2:\n    p = vec(1.0, 2.0)\np.x = 3.0\ny[i] = p.y", "y")
    messages = {finding.message for finding in pg.check(kernel, np.zeros(4)).findings}
    assert messages == {"p is read before it is assigned"}
