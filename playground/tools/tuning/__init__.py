"""Finds the fastest configuration of a kernel, and remembers it.

`Kernel.tune` is the public way in. The two functions here serve the library's ops, which launch
without bounds checks and so are timed without them.
"""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from playground.compiler.frontend.signature import fingerprint
from playground.devices import registry
from playground.devices.cache import Cache
from playground.devices.disk import FOLDER_VARIABLE
from playground.runtime.kernel import Kernel
from playground.tools.tuning import store
from playground.tools.tuning.buckets import likeness
from playground.tools.tuning.space import Space, make_space

if TYPE_CHECKING:
    from playground.tools.tuning.tuned import TunedKernel

_Choices = Mapping[str, Sequence[object]]
_winners: Cache[Hashable, dict[str, object]] = Cache(1024)  # an empty dict stands for a miss


def remembered(
    kernel: Kernel,
    args: tuple[object, ...],
    fixed: Mapping[str, object],
    choices: _Choices,
    backend: str,
) -> dict[str, object] | None:
    """The choices that won when `tune` last ran on arguments like these, if it ever did.

    Of an array it needs only `.shape` and `.dtype`. The answer is kept until the next tuning in
    this process, so the kernel's helpers and constants must not change meanwhile.
    """
    if not choices:
        return None
    pairs = zip(kernel.definition.parameters, args, strict=False)
    question = (
        kernel,
        *[fingerprint(value) if p.comptime else likeness(value) for p, value in pairs],
        *[(name, fingerprint(value)) for name, value in fixed.items()],
        *[(name, *values) for name, values in choices.items()],
        backend,
        getattr(registry.find(backend), "threads", None),
        os.environ.get(FOLDER_VARIABLE),
        store.writes(),
    )
    winner = _winners.peek(question)
    if winner is None:
        winner = _look_up(_space(kernel, args, fixed, choices, backend), backend)
        _winners.put(question, winner)
    return dict(winner) or None


def tune(
    kernel: Kernel,
    args: tuple[object, ...],
    fixed: Mapping[str, object],
    choices: _Choices,
    backend: str,
) -> TunedKernel:
    """Tunes as `Kernel.tune` does with `force`. `remembered` then finds the winner."""
    from playground.tools.tuning.search import search

    tuned = search(_space(kernel, args, fixed, choices, backend), force=True)
    return tuned._checking_like(kernel)


def _space(
    kernel: Kernel,
    args: tuple[object, ...],
    fixed: Mapping[str, object],
    choices: _Choices,
    backend: str,
) -> Space:
    return make_space(kernel.on(backend).unchecked(), args, fixed, choices)


def _look_up(space: Space, backend: str) -> dict[str, object]:
    from playground.tools.tuning.key import Key

    winner = store.winner(Key(space, backend))
    return {} if winner is None else dict(space.candidates[winner])
