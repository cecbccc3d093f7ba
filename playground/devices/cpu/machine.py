"""What this processor offers."""

from __future__ import annotations

import os
import platform
from functools import cache
from pathlib import Path

CACHE_LINE = 64  # bytes


@cache
def vector_unit() -> tuple[str, int]:
    """The instruction set's name, and the float32 values in one of its registers."""
    try:
        from llvmlite import binding

        features = binding.get_host_cpu_features()
    except (ImportError, RuntimeError):  # there is no LLVM, or it cannot ask this system
        features = {}
    for feature, name, lanes in (("avx512f", "AVX-512", 16), ("avx2", "AVX2", 8)):
        if features.get(feature):
            return name, lanes
    return "NEON" if platform.machine().lower() in ("arm64", "aarch64") else "SSE2", 4


@cache
def processor_name() -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores: int = len(affinity(0)) if affinity else os.cpu_count() or 1
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):  # no such file, or the quota is "max"
        return cores
    return max(1, min(cores, -(-quota // period)))
