"""What an exercise can limit, measured on a check, with words for going over."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from playground.compiler.diagnostics import Source, counted
from playground.runtime.faults import thread_name
from playground.tools.checking.counters import NAMES, LineCosts
from playground.tools.checking.runner import CheckResult

Measured = tuple[int, str]  # an amount, and a phrase such as "thread 3 makes 5 global reads"


@dataclass(frozen=True)
class BudgetUse:
    title: str
    used: int
    phrase: str
    limit: float


def _noun(name: str) -> str:
    return name.replace("_", " ").removesuffix("s")


def _accesses(used: int, name: str, result: CheckResult, scope: str = "") -> str:
    has_atomics = any(costs.atomics for costs in result.lines.values())
    return counted(used, _noun(name)) + scope + " (an atomic reads and writes)" * has_atomics


def _by_one_thread(name: str, result: CheckResult) -> Measured:
    counts, threads = result.counts[name], result.simulation.threads
    if not counts.size:
        return 0, ""
    thread = int(counts.argmax())
    who, used = thread_name(threads.launch, threads.global_idx(thread)), int(counts[thread])
    return used, f"{who[0].lower()}{who[1:]} makes {_accesses(used, name, result)}"


def _by_all_threads(name: str, result: CheckResult) -> Measured:
    used = int(result.counts[name].sum(dtype="i8"))
    return used, f"the threads make {_accesses(used, name, result, ' in all')}"


def _worst_line(result: CheckResult, cost: Callable[[LineCosts], int]) -> tuple[int, str]:
    def words(source: Source, line: int) -> str:
        return f"line {line}{'' if source == result.sources[0] else ' of a helper'}"

    lines = ((cost(costs), words(*place)) for place, costs in result.lines.items())
    return max(lines, key=lambda pair: pair[0], default=(0, ""))


def _sectors(result: CheckResult) -> Measured:
    used, line = _worst_line(result, lambda costs: costs.worst_sectors)
    return used, f"a request on {line} touches {counted(used, 'sector')}"


def _bank_conflicts(result: CheckResult) -> Measured:
    ways, line = _worst_line(result, lambda costs: costs.worst_conflict)
    extra = max(ways - 1, 0)
    passes = f"{extra} extra pass{'es' * (extra != 1)}"
    return extra, f"{line} has a {ways}-way bank conflict, which takes {passes}"


def _atomics(result: CheckResult) -> Measured:
    used = sum(costs.atomics for costs in result.lines.values())
    _, line = _worst_line(result, lambda costs: costs.atomics)
    return used, f"the threads make {counted(used, 'atomic update')}, most on {line}"


def _divergent_branches(result: CheckResult) -> Measured:
    used = sum(costs.divergent_branches for costs in result.lines.values())
    _, line = _worst_line(result, lambda costs: costs.divergent_branches)
    return used, f"warps diverge {counted(used, 'time')}, most often on {line}"


# By the name of a limit, its title and the function that measures it.
MEASURES: Mapping[str, tuple[str, Callable[[CheckResult], Measured]]] = {
    **{n: (f"{_noun(n)}s by one thread", partial(_by_one_thread, n)) for n in NAMES},
    **{
        f"total_{name}": (f"{_noun(name)}s in all", partial(_by_all_threads, name))
        for name in ("global_reads", "global_writes")
    },
    "atomics": ("atomic updates in all", _atomics),
    "sectors": ("sectors in the worst request", _sectors),
    "bank_conflicts": ("extra passes from bank conflicts", _bank_conflicts),
    "divergent_branches": ("divergent branches", _divergent_branches),
}


def budget_uses(limits: Mapping[str, float], result: CheckResult) -> Iterator[BudgetUse]:
    for name, limit in limits.items():
        title, measure = MEASURES[name]
        yield BudgetUse(title, *measure(result), limit)
