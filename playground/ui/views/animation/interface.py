"""`pg.animate`, and the output that it makes."""

from __future__ import annotations

import base64
import html
import sys
from collections.abc import Callable
from typing import Any

from playground.ui.views.animation.frames import Limits
from playground.ui.views.animation.simulation import Simulation
from playground.ui.views.heatmaps.png import encode
from playground.ui.views.markup import FAINT, image, output
from playground.ui.views.wording import number


def animate(
    step: Callable[..., object], show: Any, *, limits: Limits | None = None, **controls: Any
) -> None:
    """Calls `step` again and again, and shows the array `show` live in a notebook.

    `show` is an array, a tensor, or a function that returns one. Each control is passed to `step`
    by name: a number, `(low, high)` or `(low, high, step)` gets a slider, a bool a checkbox and a
    list a menu. A parameter named `pointer` gets `x`, `y` and `pressed`. `limits` fixes the values
    at the ends of the scale.

    The first step runs at once, and a page asks for the others.

    >>> heat = np.zeros((64, 64), np.float32)
    >>> def step(pointer, cooling):
    ...     heat[...] *= 1 - cooling
    ...     heat[pointer.y, pointer.x] = 1
    >>> pg.animate(step, heat, cooling=0.02)
    Animation of step: float32 (64, 64), from 0 to 1, after one step. It plays in a notebook.
    """
    simulation = Simulation(step, show, limits, controls)
    simulation.step()
    frame = simulation.frame
    low, high = map(number, frame.limits)
    text = (
        f"Animation of {simulation.name}: {frame.caption}, from {low} to {high}, after one step. "
        "It plays in a notebook."
    )
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if not hasattr(shell, "kernel"):
        print(text)
        return
    from IPython.display import display

    from playground.ui.views.animation.live import LiveAnimation

    pixels = frame.still()
    still, width = encode(pixels), max(32, 512 * pixels.shape[1] // max(pixels.shape[:2]))
    style = f"display:block;width:{width}px;max-width:100%;image-rendering:pixelated"
    picture = image(still, "png", f"A still picture: {frame.caption}", style)
    data, metadata = LiveAnimation(simulation, base64.b64encode(still).decode(), shell).mimebundle()
    data["text/html"] = output(f'{picture}<div style="{FAINT}">{html.escape(text)}</div>')
    display(data | {"text/plain": text}, metadata=metadata, raw=True)  # type: ignore[no-untyped-call]
