"""Counts what the back ends are asked to do."""

import contextlib
from types import SimpleNamespace
from unittest import mock

from playground.devices import registry


@contextlib.contextmanager
def watching(name):
    """Gives lists of the texts launched and compiled, and of the buffers allocated."""
    backend, seen = registry.find(name), SimpleNamespace(launched=[], compiled=[], allocated=[])

    def spy(method, record, describe):
        original = getattr(backend, method)

        def watched(*args):
            record.append(describe(*args))
            return original(*args)

        return mock.patch.object(backend, method, watched)

    with (
        spy("launch", seen.launched, lambda job, *_: job.code.listing.text),
        spy("compile", seen.compiled, lambda code: code.listing.text),
        spy("allocate", seen.allocated, lambda count, *_: count),
    ):
        yield seen
