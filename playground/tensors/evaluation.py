"""Decides which pending nodes share a kernel, and computes them."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence

from playground.devices.protocol import Device
from playground.runtime.device_array import DeviceArray
from playground.runtime.layout import MAX_ELEMENTS
from playground.tensors import graph
from playground.tensors.chain import ENOUGH_FUSINGS, Chain, is_fusable
from playground.tensors.graph import Apply, GraphSnapshot, Node, Number, Operation, View
from playground.tensors.layout import Layout
from playground.tensors.recording import Recorder, recordings, structural_key
from playground.tensors.work import FusedInput, Journal, Work, on_best_backend

_MAX_STEPS = 128
_MAX_ARRAYS = 24
_MAX_FED_STEPS = 32  # a library kernel reads its input in several places, and each gets a copy
_LIBRARY_ARRAYS = 2

LOCK = threading.RLock()


def compute(nodes: Iterable[Node], journal: Journal | None = None) -> None:
    """Gives each node its array. If that fails, a node is either pending still or complete."""
    with LOCK:
        if not (roots := [node for node in nodes if node.array is None]):
            return
        made: dict[Node, GraphSnapshot] = {}
        for root in roots:
            if root not in made:
                GraphSnapshot(root, made)
        try:
            _evaluate(roots, [*made], journal)
        except Exception:
            for node in made:
                node.failed = node.array is None
            raise
        for node, snapshot in made.items():
            if node.array and not snapshot.array:
                node.past = snapshot


def _evaluate(roots: Sequence[Node], nodes: Sequence[Node], journal: Journal | None) -> None:
    """`nodes` are all that the roots read, themselves included."""
    key = None if journal else structural_key(nodes, roots)
    if (recording := recordings.peek(key)) and recording.replay(nodes):
        return
    recorder = None if journal else Recorder(nodes, roots[0].place.backend)
    evaluation = _Evaluation(journal, recorder)
    evaluation.compute(roots)
    evaluation.finish()
    if recorder and (recording := recorder.finish()):
        recordings.put(key, recording)


def array_of(node: Node) -> DeviceArray:
    if (whole := contiguous_source(node)).array is None:
        compute([whole])
    assert whole.array
    return whole.array if whole is node else whole.array.reshape(node.shape)


def scatter(value: Node, target: Node, part: Layout) -> None:
    """Writes the value into a part of a computed node that nothing else reads."""

    def job(work: Work) -> list[DeviceArray]:
        output = work.here(target.array)
        work.fill(chain, [output], part)
        return [output]

    with LOCK:
        evaluation = _Evaluation(None)
        chain = evaluation.ready([value])
        (target.array,) = on_best_backend(target.place, [value], None, job)
        evaluation.note_fused(chain)
        evaluation.finish()


def contiguous_source(node: Node) -> Node:
    """The node whose array has this one's elements in their order, which will do for reading."""
    recipe = node.recipe
    if recipe is graph.COPY or (
        type(recipe) is View and recipe.layout.is_all_of(node.operands[0].size)
    ):
        source = contiguous_source(node.operands[0])
        if recipe is not graph.COPY or not isinstance(source.recipe, View | Number):
            return source
    return node


def _most_arrays(backend: Device) -> int:
    bindings = backend.limits().bindings
    return min(_MAX_ARRAYS, bindings - 1 if bindings else _MAX_ARRAYS)  # one may record a fault


def _fits(chain: Chain) -> bool:
    roots = chain.roots
    return chain.fits(_most_arrays(roots[0].place.backend) - len(roots), _MAX_STEPS)


class _Evaluation:
    def __init__(self, journal: Journal | None, recorder: Recorder | None = None) -> None:
        self._journal, self._recorder = journal, recorder
        self._fused: list[Node] = []

    def note_fused(self, chain: Chain) -> None:
        for step in chain.steps:
            step.node.fusings += 1
            self._fused.append(step.node)

    def finish(self) -> None:
        """Stores a fused intermediate that is used again. Otherwise each iteration of a loop
        would recompute all earlier ones."""
        for node in self._fused:
            node.fusings = ENOUGH_FUSINGS

    def compute(self, nodes: Iterable[Node]) -> None:
        roots = sorted(set(nodes), key=lambda node: node.serial)
        for position, root in enumerate(roots):
            if root.array is not None:
                continue
            if not root.size:
                root.settle(
                    Work(root.place.backend, (), self._journal).empty(root.shape, root.dtype)
                )
            elif isinstance(root.recipe, Operation):
                self._operate(root, root.recipe)
            else:
                self._fuse(self.ready([root, *self._companions(root, roots[position + 1 :])]))

    def _companions(self, root: Node, later: Sequence[Node]) -> list[Node]:
        """The other results that can be outputs of this root's kernel."""
        group = [root]
        for other in later:
            alike = other.shape == root.shape and other.place == root.place
            if not alike or not isinstance(other.recipe, Apply | View):
                continue
            if not _fits(chain := Chain([*group, other])):
                break
            # One that reads, say, the root's sum has to wait for the root.
            if not graph.reachable(chain.inputs).intersection(chain.roots):
                group.append(other)
        return group[1:]

    def ready(self, roots: list[Node]) -> Chain:
        """A chain that fits one kernel and reads only computed nodes. It may lack later roots."""
        while True:
            chain = Chain(roots)
            if not _fits(chain):
                if not (roots := roots[:-1]):
                    roots = list(chain.roots)
                    self.compute([self._largest_part(roots[0])])
            elif pending := [node for node in chain.inputs if node.array is None]:
                self.compute(pending)
            else:
                return chain

    def _largest_part(self, node: Node) -> Node:
        while True:
            parts = [part for part in map(graph.viewed, node.operands) if is_fusable(part, node)]
            heaviest = max(parts, key=lambda part: part.weight, default=None)
            if heaviest is None or _fits(Chain([node := heaviest])):
                return node

    def _fuse(self, chain: Chain) -> None:
        def job(work: Work) -> list[DeviceArray]:
            outputs = [work.empty(root.shape, root.dtype) for root in chain.roots]
            work.fill(chain, outputs)
            return outputs

        nodes = [*(step.node for step in chain.steps), *chain.roots]
        arrays = on_best_backend(chain.roots[0].place, nodes, self._journal, job, self._recorder)
        self.note_fused(chain)
        for root, array in zip(chain.roots, arrays, strict=True):
            root.settle(array)

    def _operate(self, node: Node, operation: Operation) -> None:
        first, *others = map(contiguous_source, node.operands)
        self.compute(others)
        chain = self._feeding(node.operands[0]) if operation.fuses else None
        if not chain:
            self.compute([first])

        def job(work: Work) -> list[DeviceArray]:
            plain = node.operands[bool(chain) :]
            inputs: list[DeviceArray | FusedInput] = [work.feed(chain)] if chain else []
            inputs += [work.here(contiguous_source(n).array).reshape(n.shape) for n in plain]
            return [operation.steps(work, *inputs).reshape(node.shape)]

        nodes = [*(step.node for step in (chain.steps if chain else ())), node]
        (array,) = on_best_backend(node.place, nodes, self._journal, job, self._recorder)
        if chain:
            self.note_fused(chain)
        node.settle(array)

    def _feeding(self, operand: Node) -> Chain | None:
        """The chain for a library kernel to read, unless the operand is better off as an array."""
        room = _most_arrays(operand.place.backend) - _LIBRARY_ARRAYS
        while operand.shape and 0 < operand.size <= MAX_ELEMENTS:
            whole = contiguous_source(operand)
            if not (is_fusable(whole) or isinstance(whole.recipe, View)):
                break
            if not (chain := Chain([operand])).fits(room, _MAX_FED_STEPS):
                break
            if not (pending := [node for node in chain.inputs if node.array is None]):
                return chain
            self.compute(pending)
        return None
