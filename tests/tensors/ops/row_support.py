"""What the tests of the ops along an axis share."""

import numpy as np
from launch_log import watching

from playground.devices import registry


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def share(backend, everything, some):
    """`cpu` and software adapters take up to a second to compile each kernel, and get only some."""
    slow = backend == "cpu" or (backend == "wgsl" and registry.hardware(backend).software)
    return some if slow else everything


def count_launches(tensor):
    with watching(tensor.device) as seen:
        tensor.numpy()
    return len(seen.launched)
