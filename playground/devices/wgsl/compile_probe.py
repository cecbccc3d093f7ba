"""Compiles a shader in a process of its own first, to see whether a process survives that.

A panic or a stack overflow in wgpu's compiler, or in a driver's, cannot be caught where it happens.
"""

from __future__ import annotations

import atexit
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from typing import IO

from playground.compiler.diagnostics import LaunchError
from playground.devices import background
from playground.devices.wgsl.driver import ShaderSource
from playground.devices.wgsl.wgpu_driver import WgpuDriver

_DONE = b"compiled\n"
_COMMAND = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class CompileProbe:
    """The process starts on first use, and ends with ours."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._errors: IO[bytes] | None = None

    def fatal(self, source: ShaderSource) -> str | None:
        """The process's last words if compiling the shader ended it, else None."""
        try:
            if self._process is None or self._process.poll() is not None:
                self._start()
            assert self._errors
            self._errors.seek(0)  # earlier shaders' messages do not explain this one
            self._errors.truncate()
            if self._exchange(json.dumps(source).encode() + b"\n"):
                return None
            words = self._last_words()
        except BaseException:  # an interrupt leaves it busy, perhaps for ever
            self.stop()
            raise
        self.stop()
        return words

    def _start(self) -> None:
        self.stop()
        atexit.register(self.stop)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-c", _COMMAND, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | {"RUST_BACKTRACE": "0"},
            start_new_session=True,  # out of reach of the notebook's interrupts
        )
        if not self._exchange(b""):
            message = "the process that tries out hand-written shaders cannot open the GPU"
            raise LaunchError(message, hint=self._last_words())

    def _exchange(self, line: bytes) -> bool:
        assert self._process and self._process.stdin and self._process.stdout
        requests, replies = self._process.stdin, self._process.stdout
        with suppress(OSError):  # it has ended, which its silence shows
            requests.write(line)
            requests.flush()
        # A driver may print too.
        heard = background.in_background(lambda: any(row.endswith(_DONE) for row in replies))
        return background.wait(heard)

    def _last_words(self) -> str:
        assert self._errors
        self._errors.seek(0)
        text = self._errors.read().decode(errors="replace")
        lines = [line for line in text.split("\n") if line.strip() and "RUST_BACKTRACE" not in line]
        first = next((n for n, line in enumerate(lines) if "panicked" in line), len(lines) - 2)
        return "\n".join(line[:200] for line in lines[max(first, 0) :][:2])

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            atexit.unregister(self.stop)
            process.kill()
            process.wait()
            for file in filter(None, (process.stdin, process.stdout, self._errors)):
                with suppress(OSError):
                    file.close()


def serve() -> None:
    driver = WgpuDriver()
    os.write(1, _DONE)
    for line in sys.stdin.buffer:
        text, entry_point, kinds, *others = json.loads(line)
        source = ShaderSource(text, entry_point, tuple(kinds), *others)
        # On a thread, as in the notebook, so that the stack is as deep. Errors are met again there.
        background.in_background(partial(driver.create_pipeline, source)).exception()
        os.write(1, _DONE)
