"""Runs the IR as the front end made it, for one batch of blocks, in lockstep.

Each statement runs for all the lanes that are at it: the `if` arm before the `else` arm, and loops
trip by trip. A value is a NumPy scalar if it is the same for them all, else an array with an entry
for each. This is the definition of the language, and shares no pass with the other back ends.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import nodes as ir, walk
from playground.compiler.ir.build import overflow_fault
from playground.compiler.ir.ops import ATOMICS, FOLDS, OPS, OVERFLOWING
from playground.devices.sim import numbers
from playground.devices.sim.memory import Memory
from playground.devices.sim.threads import Lanes

_NO_LANES: Lanes = np.zeros(0, np.intp)
_UNIFORM = (ir.Quantity.BLOCK_DIM, ir.Quantity.GRID_DIM, ir.Quantity.OVER)
# The budget's steps for an access, which is most of the checkers' work; any other node costs one.
# An atomic costs more, as it sorts its lanes, and so does `erf`, which NumPy lacks.
_ACCESS_COST = 16


def _union(parts: Sequence[Lanes], whole: Lanes) -> Lanes:
    """The union of disjoint parts of `whole`."""
    filled = [part for part in parts if len(part)]
    if sum(map(len, filled)) == len(whole):
        return whole
    if len(filled) > 1:
        return np.sort(np.concatenate(filled), kind="stable")
    return filled[0] if filled else _NO_LANES


def _split(lanes: Lanes, test: Any) -> tuple[Lanes, Lanes]:
    if test.all():
        return lanes, _NO_LANES
    return (lanes[test], lanes[~test]) if test.any() else (_NO_LANES, lanes)


def _cost(node: ir.Statement) -> int:
    parts = walk.own_nodes(node)
    heavy = sum(isinstance(part, ir.Access | ir.Collective) for part in parts)
    heavy += 2 * isinstance(node, ir.Atomic)
    heavy += sum(isinstance(part, ir.Apply) and part.op == "erf" for part in parts) * 2
    cleared = math.prod(node.array.shape) // 16 if isinstance(node, ir.Allocate) else 0
    return len(parts) + _ACCESS_COST * heavy + cleared


class Interpreter:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._batch, self._launch = memory, memory.batch, memory.launch
        self._observers, self._budget = memory.observers, memory.budget
        self._variables: dict[ir.Variable, Any] = {}
        self._unassigned: dict[ir.Variable, NDArray[np.bool_]] = {}
        # The lanes that have jumped: by label, or by the kind of jump in the innermost loop.
        self._jumped: dict[object, list[Lanes]] = {}
        self._costs: dict[int, int] = {}

    def run(self) -> None:
        for observer in self._observers:
            observer.begin(self._batch)
        with np.errstate(all="ignore"):
            self._block(self._batch.kernel.body, self._batch.launched)

    def _block(self, block: ir.Block, lanes: Lanes) -> Lanes:
        """Gives the lanes that come out at its end."""
        for node in block:
            if not len(lanes):
                break
            lanes = self._statement(node, lanes)
        return lanes

    def _announce(self, node: ir.Statement, lanes: Lanes) -> None:
        if id(node) not in self._costs:
            self._costs[id(node)] = _cost(node)
        self._budget.spend(self._costs[id(node)], len(lanes), node.span)
        for observer in self._observers:
            observer.statement(node, lanes)

    def _statement(self, node: ir.Statement, lanes: Lanes) -> Lanes:
        if isinstance(node, ir.While):
            return self._loop(node, lanes, lambda left: self._evaluate(node.condition, left))
        self._announce(node, lanes)
        inputs = [self._evaluate(part, lanes) for part in walk.inputs(node)]
        match node:
            case ir.Assign(variable):
                self._assign(variable, lanes, inputs[0])
            case ir.Declare(variable):
                self._write(variable, lanes, variable.type.dtype.type(0))
                unassigned = self._unassigned.setdefault(variable, np.zeros(self._batch.size, bool))
                unassigned[lanes] = True
            case ir.Store():
                self._memory.access(node, lanes, inputs[1:], inputs[:1])
            case ir.Atomic(op, array, _, _, result):
                old = self._memory.access(node, lanes, inputs[: array.rank], inputs[array.rank :])
                self._count(update := ATOMICS[op], array, lanes)
                if array.type.is_signed and update in OVERFLOWING:
                    terms = [old, inputs[-1]]
                    self._may_wrap(node, update, lanes, terms, OPS[update].numpy(*terms))
                if result:
                    self._assign(result, lanes, old)
            case ir.Collective(variable, op):
                exchanged = numbers.collective(op, variable.type, lanes, inputs[1:])
                self._assign(variable, lanes, exchanged)
                if variable.type.is_signed and FOLDS.get(op) == "add":
                    self._may_wrap(node, op, lanes, inputs[1:], exchanged)
                self._count(FOLDS.get(op), variable, lanes)
            case ir.Allocate():
                self._memory.allocate(node, lanes)
            case ir.If(_, then, otherwise):
                taken, others = self._branch(node, lanes, inputs[0])
                if then and isinstance(then[0], ir.Fault) and then[0].sliced:
                    self._memory.note_outside_slice(then[0], lanes, taken)
                return _union([self._block(then, taken), self._block(otherwise, others)], lanes)
            case ir.For():
                return self._range_loop(node, lanes, *inputs)
            case ir.Scope(label, body):
                self._jumped[label] = []
                return _union([self._block(body, lanes), *self._jumped.pop(label)], lanes)
            case ir.Exit() | ir.Break() | ir.Continue():
                self._jumped[getattr(node, "label", type(node))].append(lanes)
                return _NO_LANES
            case ir.Return():
                return _NO_LANES
            case ir.Barrier():
                for observer in self._observers:
                    observer.barrier(node, lanes)
            case ir.Print():
                for observer in self._observers:
                    observer.printed(node, lanes, inputs)
            case ir.Fault():
                self._fault(node, lanes, inputs)
            case ir.Vote() | ir.Comment() | ir.Call():
                raise ValueError(f"a front end puts no {type(node).__name__} in a kernel")
            case _:
                assert_never(node)
        return lanes

    def _fault(self, node: ir.Fault, lanes: Lanes, values: Sequence[Any]) -> None:
        for observer in self._observers:
            observer.fault(node, lanes, values)

    def _count(
        self, op: str | None, typed: ir.Array | ir.Variable | ir.Expression, lanes: Lanes
    ) -> None:
        for observer in self._observers if op else ():
            observer.operation(op or "", typed.type, len(lanes))

    def _branch(self, node: ir.Node, lanes: Lanes, test: Any) -> tuple[Lanes, Lanes]:
        taken, others = _split(lanes, test)
        for observer in self._observers:
            observer.branch(node, lanes, taken)
        return taken, others

    def _loop(
        self, node: ir.For | ir.While, lanes: Lanes, continues: Callable[[Lanes], Any]
    ) -> Lanes:
        """`continues` prepares the next iteration for the lanes left, and tells which enter it."""
        outer = {jump: self._jumped.get(jump, []) for jump in (ir.Break, ir.Continue)}
        left, trips = lanes, 0
        finished = self._jumped[ir.Break] = []
        self._budget.loops.append((node.span, self._budget.steps_spent))
        while len(left):
            if trips or isinstance(node, ir.While):
                self._announce(node, left)
            entering, leaving = self._branch(node, left, continues(left))
            finished += [leaving] if len(leaving) else []
            trips += 1
            if isinstance(node, ir.While) and trips > self._launch.loop_budget and len(entering):
                self._fault(_loop_budget_fault(node), entering, ())
            again = self._jumped[ir.Continue] = []
            left = _union([self._block(node.body, entering), *again], entering)
        self._budget.loops.pop()
        self._jumped.update(outer.items())
        return _union(finished, lanes)

    def _range_loop(self, node: ir.For, lanes: Lanes, start: Any, stop: Any, step: Any) -> Lanes:
        counter, take, uniform = node.counter, self._batch.take, not (start.ndim or step.ndim)
        # Unsigned, the distance between any two values of a type is exact.
        rising = step > 0
        distance = numbers.bits_of(np.where(rising, stop - start, start - stop))
        trips = (distance - 1) // numbers.bits_of(np.abs(step)) + 1
        trips = np.where(np.where(rising, start < stop, (start > stop) & (step < 0)), trips, 0)[()]
        start, step, trips = (self._batch_wide(values, lanes) for values in (start, step, trips))
        done = -1

        def continues(left: Lanes) -> Any:
            nonlocal done
            done += 1
            value = take(start, left) + take(step, left) * counter.type.convert(done)
            if uniform:  # no other lane can read the counter
                self._variables[counter] = value
            else:
                self._write(counter, left, value)
            for observer in self._observers:
                observer.assign(counter, left, value)
            return take(trips, left) > done

        return self._loop(node, lanes, continues)

    def _batch_wide(self, values: Any, lanes: Lanes) -> Any:
        """The lanes' values in a form that `Batch.take` takes, safe from later assignments."""
        if not values.ndim:
            return values
        spread = np.zeros(self._batch.size, values.dtype)
        spread[lanes] = values
        return spread

    def _write(self, variable: ir.Variable, lanes: Lanes, values: Any) -> None:
        size, held = self._batch.size, self._variables.get(variable)
        if not values.ndim and (held is None or len(lanes) == len(self._batch.launched)):
            self._variables[variable] = values
            return
        if held is None or not held.ndim:
            self._budget.hold(variable, size * variable.type.size, self._batch.kernel.span)
            filling = 0 if held is None else held
            held = self._variables[variable] = np.full(size, filling, variable.type.dtype)
        held[slice(None) if len(lanes) == size else lanes] = values

    def _assign(self, variable: ir.Variable, lanes: Lanes, values: Any) -> None:
        self._write(variable, lanes, values)
        if variable in self._unassigned:
            self._unassigned[variable][lanes] = False
        for observer in self._observers:
            observer.assign(variable, lanes, values)

    def _evaluate(self, node: ir.Expression, lanes: Lanes) -> Any:
        match node:
            case ir.Read(variable):
                if variable in self._unassigned:
                    self._check_assigned(node, lanes)
                return self._batch.take(self._variables[variable], lanes)
            case ir.Const(value, type):
                return type.dtype.type(value)
            case ir.Apply(op, operands):
                values = [self._evaluate(operand, lanes) for operand in operands]
                self._count(op, operands[0], lanes)
                for observer in self._observers if op == "from_end" else ():
                    observer.from_end(node, lanes, *values)
                result = np.asarray(OPS[op].apply(*values), node.type.dtype)[()]
                return self._check_overflow(node, op, lanes, values, result)
            case ir.Load(_, indices):
                position = [self._evaluate(index, lanes) for index in indices]
                return self._memory.access(node, lanes, position, [])
            case ir.Builtin(quantity, axis) if quantity not in _UNIFORM:
                return self._batch.take(self._batch.coordinate(quantity, axis), lanes)
            case ir.Parameter() | ir.Extent() | ir.Builtin():
                return node.type.dtype.type(self._launch.value(node))
            case ir.Cast(operand, type):
                value = self._evaluate(operand, lanes)
                return self._check_overflow(node, "cast", lanes, [value], numbers.cast(value, type))
            case ir.Bitcast(operand, type):
                return self._evaluate(operand, lanes).view(type.dtype)
            case ir.Choice():
                return self._choose(node, lanes)
        assert_never(node)

    def _check_overflow(
        self, node: ir.Apply | ir.Cast, op: str, lanes: Lanes, operands: list[Any], result: Any
    ) -> Any:
        if node.overflow is ir.Overflow.WARN:
            self._may_wrap(node, op, lanes, operands, result)
        elif node.overflow is ir.Overflow.FAULT:
            wrapped = numbers.wrapped(op, operands, result)
            if wrapped is not np.False_ and wrapped.any():
                self._fault(overflow_fault(node), lanes[numbers.each(wrapped, lanes)], ())
        return result

    def _may_wrap(
        self, node: ir.Node, op: str, lanes: Lanes, operands: list[Any], result: Any
    ) -> None:
        for observer in self._observers:
            observer.may_wrap(node, op, lanes, operands, result)

    def _check_assigned(self, node: ir.Read, lanes: Lanes) -> None:
        missing = lanes[self._unassigned[node.variable][lanes]]
        for observer in self._observers if len(missing) else ():
            observer.unassigned(node, missing)

    def _choose(self, node: ir.Choice, lanes: Lanes) -> Any:
        test = self._evaluate(node.condition, lanes)
        taken, others = _split(lanes, test)
        if not (len(taken) and len(others)):
            return self._evaluate(node.then if len(taken) else node.otherwise, lanes)
        chosen = np.empty(len(lanes), node.type.dtype)
        chosen[test] = self._evaluate(node.then, taken)
        chosen[~test] = self._evaluate(node.otherwise, others)
        return chosen


def _loop_budget_fault(loop: ir.While) -> ir.Fault:
    return ir.Fault(
        "this loop did not end within its budget of {loop_budget:,} trips",
        "Check that its condition becomes false for every thread, without waiting for another.\n"
        "If it really needs more, raise the budget with pg.set_loop_budget(n).",
        span=loop.span,
    )
