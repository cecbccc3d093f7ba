"""A shader's buffers as wgpu wants them: in one group, numbered from 0."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


def layouts(device: Any, kinds: Sequence[str]) -> tuple[Any, Any]:
    """That of the group, and that of a pipeline which has it."""
    entries = [
        {"binding": binding, "visibility": "COMPUTE", "buffer": {"type": kind}}
        for binding, kind in enumerate(kinds)
    ]
    layout = device.create_bind_group_layout(entries=entries)
    return layout, device.create_pipeline_layout(bind_group_layouts=[layout])


def bind_group(device: Any, layout: Any, buffers: Sequence[Any]) -> Any:
    entries = [{"binding": n, "resource": {"buffer": raw}} for n, raw in enumerate(buffers)]
    return device.create_bind_group(layout=layout, entries=entries)
