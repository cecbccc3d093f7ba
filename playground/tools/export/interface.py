"""Checks a request to export, and writes the file whole or not at all."""

from __future__ import annotations

import os
import uuid
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path

from playground.compiler.diagnostics import LaunchError, PrecisionWarning, suggestion
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.call import caller_level
from playground.tools import leaves
from playground.tools.comparison.candidates import Candidate
from playground.tools.export.cuda_program import cuda_program
from playground.tools.export.launch import ExportedLaunch
from playground.tools.export.page import page
from playground.tools.export.shader import shader_file

_WRITERS: Mapping[str, Callable[[ExportedLaunch], str]] = {
    ".html": page,
    ".cu": cuda_program,
    ".wgsl": shader_file,
}


def export_text(candidate: Candidate, suffix: str) -> str:
    return _writer(suffix)(ExportedLaunch(candidate))


def _writer(suffix: str) -> Callable[[ExportedLaunch], str]:
    if suffix not in _WRITERS:
        raise LaunchError(
            f"a kernel cannot be exported as {suffix or 'a file with no suffix'}",
            hint=suggestion(suffix, _WRITERS) or f"End the name with one of {', '.join(_WRITERS)}.",
        )
    return _WRITERS[suffix]


def export_kernel(
    kernel: BaseKernel, path: object, args: tuple[object, ...], kwargs: Mapping[str, object]
) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise LaunchError(
            f"export takes the file's name first, not {type(path).__name__}",
            hint=f"Write {kernel.__name__}.export('{kernel.__name__}.html', ...).",
        )
    file, keywords = Path(path), dict(kwargs)
    unordered = leaves.take_names("unordered", keywords, kernel.parameter_names)
    candidate = Candidate(kernel, kernel.bind_arguments(args, keywords), unordered=unordered)
    text = _writer(file.suffix.lower())(exported := ExportedLaunch(candidate))
    for message in exported.call.warnings:
        warnings.warn(message, PrecisionWarning, stacklevel=caller_level())
    target = file.resolve()  # so that a link stays one
    draft = target.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_text(text, "utf-8", errors="replace", newline="\n")
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        draft.unlink(missing_ok=True)
    return file
