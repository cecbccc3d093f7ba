"""A class on a real JupyterHub: each learner runs a lesson, with its solutions, at the same time.

Run `python -m benchmarks.classroom` on Linux, with the `hub` extra installed and
configurable-http-proxy on the PATH. It exits with 1 if anything fails for any learner.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import statistics
import tempfile
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import psutil
import websocket

from benchmarks.local_hub import PATIENCE, Hub, running_hub
from playground.teaching import catalogue
from playground.teaching.grading import MIME_TYPE
from playground.teaching.marking.notebooks import SubmittedCell
from playground.teaching.materials import shipped_notebooks

MEASURES = ("rss", "pss", "uss")


class Failure(Exception):
    pass


class Learner:
    """Does through the proxy what a browser would."""

    def __init__(self, hub: Hub, name: str) -> None:
        self.hub, self.name = hub, name
        self.passed = 0
        self.seconds: dict[str, float] = {}

    def attend(self, lesson: str, together: threading.Barrier) -> None:
        try:
            with self._timing("start a server"):
                self.hub.start_server(self.name)
        finally:
            together.wait()
        with self._timing("run the lesson"):
            self._work_through(f"playground-notebooks/lessons/{lesson}")

    @contextlib.contextmanager
    def _timing(self, step: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds[step] = time.monotonic() - start

    def _work_through(self, path: str) -> None:
        api = f"user/{self.name}/api"
        file = self.hub.request("GET", f"{api}/contents/{path}")
        wanted = {"path": path, "type": "notebook", "kernel": {"name": "python3"}}
        kernel = self.hub.request("POST", f"{api}/sessions", wanted)["kernel"]["id"]
        with contextlib.closing(self.hub.connect(f"{api}/kernels/{kernel}/channels")) as channel:
            for number, cell in enumerate(file["content"]["cells"], 1):
                if cell["cell_type"] != "code":
                    continue
                if exercise := SubmittedCell(number, cell["source"], None).exercise:
                    cell["source"] = catalogue.find(exercise).task.solution
                grades = _execute(channel, cell["source"])
                if exercise and [grade["ok"] for grade in grades] != [True]:
                    raise Failure(f"{exercise} did not pass: {grades}")
                self.passed += bool(exercise)
        saved = {"type": "notebook", "content": file["content"]}
        self.hub.request("PUT", f"{api}/contents/{path}", saved)


def _execute(channel: websocket.WebSocket, code: str) -> list[dict[str, Any]]:
    """The grades that a cell publishes. An error in it is a failure."""
    request = uuid.uuid4().hex
    header = {"msg_id": request, "msg_type": "execute_request", "version": "5.3"}
    content = {"code": code, "silent": False, "allow_stdin": False}
    empty: dict[str, Any] = {"parent_header": {}, "metadata": {}}
    channel.send(json.dumps({"channel": "shell", "header": header, "content": content, **empty}))
    grades, awaited = [], {"reply", "idle"}
    while awaited:
        if isinstance(frame := channel.recv(), bytes):  # a widget's arrays
            continue
        message = json.loads(frame)
        content = message["content"]
        if content.get("execution_state") in ("restarting", "dead"):
            raise Failure("the kernel died")
        if message["parent_header"].get("msg_id") != request:
            continue
        if message["msg_type"] == "execute_reply":
            if content["status"] != "ok":
                raise Failure(f"{content.get('ename')}: {content.get('evalue')}")
            awaited.discard("reply")
        elif message["msg_type"] == "display_data" and MIME_TYPE in content["data"]:
            grades.append(content["data"][MIME_TYPE])
        awaited.discard(content.get("execution_state"))
    return grades


class Census:
    """Peak memory in MB, by part and owner, and the cores that each learner's kernel may use."""

    def __init__(self, hub: psutil.Process) -> None:
        self._hub = hub
        self.peaks: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        self.cores: dict[str, set[int]] = defaultdict(set)

    def take(self) -> None:
        now: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for process in (self._hub, *self._hub.children(recursive=True)):
            with contextlib.suppress(psutil.Error):  # it has just ended
                learner = process.environ().get("JUPYTERHUB_USER", "")
                parts = [("hub and proxy", "")]
                if learner:
                    part = "server" if process.ppid() == self._hub.pid else "kernel"
                    parts = [(part, learner), ("learner", learner)]
                    if "ipykernel_launcher" in process.cmdline():
                        self.cores[learner].update(process.cpu_affinity())
                memory = process.memory_full_info()
                for key in (*parts, ("everything", "")):
                    now[key].update({name: getattr(memory, name) >> 20 for name in MEASURES})
        for (part, owner), sizes in now.items():
            self.peaks[part][owner] |= sizes

    def report(self) -> None:
        print(f"\n{'Peak MB, median (most)':<24}", *(f"{name.upper():>12}" for name in MEASURES))
        for part in ("server", "kernel", "learner", "hub and proxy", "everything"):
            if owners := self.peaks[part].values():
                columns = ([peak[name] for peak in owners] for name in MEASURES)
                print(f"{part:<24}", *(f"{_spread(column):>12}" for column in columns))
        shares = Counter(str(sorted(cores)) for cores in self.cores.values())
        print("\nCores:", ", ".join(f"{count} on {cores}" for cores, count in shares.items()))


def _spread(values: list[float] | list[int]) -> str:
    return f"{statistics.median(values):.0f} ({max(values):.0f})"


def hold_class(hub: Hub, size: int, lesson: str) -> bool:
    learners = [Learner(hub, f"learner-{number}") for number in range(1, size + 1)]
    census, together = Census(hub.process), threading.Barrier(size, timeout=PATIENCE)
    pool = ThreadPoolExecutor(size)
    visits = [pool.submit(learner.attend, lesson, together) for learner in learners]
    while wait(visits, timeout=0.5).not_done:
        census.take()
    census.take()

    failures = 0
    for learner, visit in zip(learners, visits, strict=True):
        if error := visit.exception() or (not learner.passed and Failure("nothing was graded")):
            failures += 1
            print(f"{learner.name} FAILED: {error!r}")
    passed = sum(learner.passed for learner in learners)
    print(f"{lesson}: {size} learners, {failures} failed, {passed} exercises passed")
    for step in ("start a server", "run the lesson"):
        if times := [each.seconds[step] for each in learners if step in each.seconds]:
            print(f"Seconds to {step}, median (most): {_spread(times)}")
    census.report()
    return not failures


def main() -> int:
    folder = shipped_notebooks() / "lessons"
    lessons = {p.name[:2]: p.name for p in sorted(folder.glob("*.ipynb")) if p.name[:2] != "00"}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", type=int, default=10, help="default: %(default)s")
    parser.add_argument("--lesson", choices=lessons, default="04", help="default: %(default)s")
    options = parser.parse_args()
    if options.learners < 1:
        parser.error("--learners must be 1 or more")
    with tempfile.TemporaryDirectory(prefix="class-") as home, running_hub(Path(home)) as hub:
        if hold_class(hub, options.learners, lessons[options.lesson]):
            return 0
        print(f"\nThe end of the hub's log:\n{hub.log_tail()}")
        return 1


if __name__ == "__main__":
    raise SystemExit(main())
