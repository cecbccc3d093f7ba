"""Compiles CUDA C with NVRTC. That needs no GPU."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from playground.compiler.diagnostics import LaunchError, Span
from playground.devices.protocol import FALLBACK


class Compiled(NamedTuple):
    cubin: bytes
    ptx: str


def _nvrtc(name: str, *arguments: object) -> Any:
    from cuda.bindings import nvrtc

    status, *results = getattr(nvrtc, f"nvrtc{name}")(*arguments)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(status.name)
    return results[0] if len(results) == 1 else results


def version() -> tuple[int, int]:
    """It raises if NVRTC is not installed."""
    major, minor = _nvrtc("Version")
    return major, minor


@cache
def _include_folders() -> list[str]:
    """For the headers of the 16-bit floats."""
    from cuda.pathfinder import find_nvidia_header_directory

    return [*filter(None, map(find_nvidia_header_directory, ("cudart", "cccl")))]


def _output(program: object, kind: str) -> bytes:
    data = bytes(_nvrtc(f"Get{kind}Size", program))
    _nvrtc(f"Get{kind}", program, data)
    return data


def compile_text(text: str, architecture: int, span: Span | None = None) -> Compiled:
    """`architecture` is the compute capability, such as 90."""
    options = [f"-arch=sm_{architecture}", "-std=c++17", "-w"]
    options += [f"-I{folder}" for folder in _include_folders()] if "#include" in text else []
    program = _nvrtc("CreateProgram", text.encode(), b"kernel.cu", 0, [], [])
    try:
        _nvrtc("CompileProgram", program, len(options), [each.encode() for each in options])
        return Compiled(_output(program, "CUBIN"), _output(program, "PTX").rstrip(b"\0").decode())
    except RuntimeError as error:
        log = _output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace").strip()
        hint = f"{log[:1500] or error}\nThe {FALLBACK} back end may be able to run it."
        raise LaunchError("NVRTC refused the generated code", span, hint) from None
    finally:
        _nvrtc("DestroyProgram", program)
