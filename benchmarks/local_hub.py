"""Starts hub/jupyterhub_config.py on loopback, with no need for root or for accounts."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import websocket

from playground.ui.grader.supervisor import ProcessTree

CONFIGURATION = Path(__file__).parents[1] / "hub" / "jupyterhub_config.py"
PATIENCE = 900  # seconds
_LOOPBACK = "127.0.0.1"
# All that differs from a real class.
_OVERRIDES = """
load_subconfig({configuration!r})

# Free ports, on loopback even if the configuration has been given a certificate.
c.JupyterHub.bind_url, c.JupyterHub.hub_bind_url, c.ConfigurableHTTPProxy.api_url = {urls!r}
c.JupyterHub.ssl_cert = c.JupyterHub.ssl_key = ""

# Nobody logs in. The script acts for the learners with a token.
c.JupyterHub.authenticator_class = "null"
c.JupyterHub.services = [dict(name="script", api_token={token!r})]
scopes = ["admin:users", "admin:servers", "access:servers"]
c.JupyterHub.load_roles = [dict(name="script", services=["script"], scopes=scopes)]

# Learners have no accounts: each server runs as whoever runs the script, in a temporary home.
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = {homes!r}
c.Spawner.args += ["--allow-root"]
"""


@dataclass(frozen=True)
class Hub:
    process: psutil.Process
    address: str
    token: str
    log: Path

    def request(self, method: str, path: str, body: object = None) -> Any:
        request = urllib.request.Request(
            f"http://{self.address}/{path}",
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"token {self.token}"},
            method=method,
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE) as response:
            return json.loads(response.read() or "null")

    def connect(self, path: str) -> websocket.WebSocket:
        return websocket.create_connection(
            f"ws://{self.address}/{path}",
            PATIENCE,
            header={"Authorization": f"token {self.token}"},
            http_no_proxy=[_LOOPBACK],
        )

    def start_server(self, name: str) -> None:
        user = f"hub/api/users/{name}"
        self.request("POST", user)
        self.request("POST", f"{user}/server")
        while (state := self.request("GET", user))["pending"]:
            time.sleep(0.5)
        if not state["server"]:
            raise RuntimeError(f"the server of {name} did not start")

    def log_tail(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-40:])


@contextlib.contextmanager
def running_hub(home: Path) -> Iterator[Hub]:
    if not (importlib.util.find_spec("jupyterhub") and shutil.which("configurable-http-proxy")):
        raise SystemExit(
            "This needs JupyterHub and configurable-http-proxy: see docs/how-to/hub.md."
        )
    addresses, token = _free_addresses(3), secrets.token_hex(32)
    (home / "overrides.py").write_text(
        _OVERRIDES.format(
            configuration=str(CONFIGURATION),
            urls=[f"http://{address}" for address in addresses],
            token=token,
            homes=os.path.join(home, "{username}"),
        )
    )
    command = [sys.executable, "-m", "jupyterhub", "--config", "overrides.py"]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, cwd=home, stdout=log, stderr=log) as process,
    ):
        hub = Hub(psutil.Process(process.pid), addresses[0], token, home / "log")
        try:
            _wait_until_ready(hub, process)
            yield hub
        finally:
            ProcessTree(hub.process).kill()


def _free_addresses(count: int) -> list[str]:
    with contextlib.ExitStack() as held:
        probes = [held.enter_context(socket.create_server((_LOOPBACK, 0))) for _ in range(count)]
        return [f"{_LOOPBACK}:{probe.getsockname()[1]}" for probe in probes]


def _wait_until_ready(hub: Hub, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            hub.request("GET", "hub/api/users")
            return
        time.sleep(0.5)
    raise SystemExit(f"JupyterHub did not start:\n{hub.log_tail()}")
