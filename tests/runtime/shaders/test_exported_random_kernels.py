"""The generated WGSL of random kernels, run as a hand-written shader, gives the kernels' results.

PLAYGROUND_RANDOM_SHADERS=300 runs that many.
"""

import os
import random

import numpy as np
import pytest
from kernel_text import from_text
from kernel_writer import TAPE_BYTES, TAPES, write_case

from playground.runtime.shaders.export import Export


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAYGROUND_RANDOM_SHADERS", 3))))
def test_a_random_kernel(shader, capsys, seed):
    draw = random.Random(seed)
    case = write_case([draw.randbytes(TAPE_BYTES) for _ in range(TAPES)])
    kernel, launch = from_text(case.text).on("wgsl"), case.launch
    kernel = kernel.over(launch.over) if launch.over else kernel[launch.grid, launch.block]
    expected, found = case.arguments(), case.arguments()
    kernel(**expected)
    printed = capsys.readouterr().out

    own = {p.name: found[p.name] for p in kernel.definition.parameters if not p.comptime}
    call = kernel.prepare(kernel.bind_arguments((), found))
    exported = shader(Export(call, own, {}).text(", ".join(own), "exported"))
    exported = exported.over(call.launch.over)
    (exported.grid(launch.grid) if launch.grid else exported)(**own)
    for name, value in expected.items():
        np.testing.assert_array_equal(found[name], value, name, strict=True)
    assert capsys.readouterr().out == printed
