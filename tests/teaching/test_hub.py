"""The logic of hub/jupyterhub_config.py. benchmarks/classroom.py tries it on a real JupyterHub."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path

import pytest
from traitlets.config import Config

CONFIGURATION = Path(__file__).parents[2] / "hub" / "jupyterhub_config.py"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the hub is for Linux"),
]

SERVER = """
import json, os, sys
import numpy as np
from playground.devices.cpu.machine import usable_cores
try:
    refused = np.empty(3 * 2**30, np.uint8) is None
except MemoryError:
    refused = True
print(json.dumps([sys.argv[1:], sorted(os.sched_getaffinity(0)), usable_cores(), refused]))
"""


def load(**settings):
    """The configuration, with the settings at its top edited as a teacher would."""
    text, config = CONFIGURATION.read_text(), Config()
    for name, value in settings.items():
        text, count = re.subn(rf"(?m)^{name} = .*", f"{name} = {value!r}", text)
        assert count == 1
    exec(text, {"get_config": lambda: config})
    return config


class Spawner:
    def __init__(self, config):
        self.environment = config.Spawner.environment
        config.Spawner.pre_spawn_hook(self)

    @property
    def cores(self):
        return [int(core) for core in self.cmd[2].split(",")]


def test_it_is_closed_until_it_has_a_certificate():
    config = load()
    assert config.JupyterHub.bind_url == "http://127.0.0.1:8000"
    assert config.JupyterHub.authenticator_class == "pam"
    assert config.JupyterHub.spawner_class == "localprocess"
    assert config.PAMAuthenticator == {"allowed_groups": {"learners"}}
    assert config.Authenticator == {"admin_users": set(), "allow_existing_users": False}
    assert load(CERTIFICATE="a.pem", KEY="a.key").JupyterHub.bind_url == "https://:443"
    for half in ("CERTIFICATE", "KEY"):
        with pytest.raises(SystemExit, match="both"):
            load(**{half: "a.pem"})


@pytest.mark.parametrize(
    ("cores", "each", "most"), [(1, 1, 30), (8, 1, 4), (64, 2, 1), (128, 4, 1)]
)
def test_the_cores_are_shared_evenly(monkeypatch, cores, each, most):
    allowed = set(range(5, 5 + cores))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: allowed)
    config = load()
    spawners = [Spawner(config) for _ in range(30)]
    for spawner in spawners:
        assert len(set(spawner.cores) & allowed) == each
        assert spawner.environment["LP_NUM_THREADS"] == str(each)
        assert spawner.environment["OPENBLAS_NUM_THREADS"] == str(each)
    assert max(Counter(core for each in spawners for core in each.cores).values()) == most


def test_a_share_is_given_back(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    config = load()
    _, leaver, restarted = (Spawner(config) for _ in range(3))
    config.Spawner.post_stop_hook(leaver)
    assert Spawner(config).cores == [1]
    config.Spawner.pre_spawn_hook(restarted)
    assert restarted.cores == [2]


@pytest.mark.skipif(
    not (shutil.which("taskset") and shutil.which("prlimit"))
    and os.environ.get("PLAYGROUND_REQUIRE_ALL") != "1",
    reason="needs util-linux",
)
@pytest.mark.parametrize("can_copy", [True, False])
def test_the_command_copies_the_lessons_and_starts_a_confined_server(tmp_path, can_copy):
    home, stand_in = tmp_path / "Zoë's home", tmp_path / "jupyterhub-singleuser"
    home.mkdir()
    if not can_copy:
        (home / "playground-notebooks").touch()
    (tmp_path / "server.py").write_text(SERVER)
    stand_in.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{tmp_path}/server.py" "$@"')
    stand_in.chmod(0o755)
    config = load(CLASS_SIZE=10_000)
    spawner = Spawner(config)
    assert spawner.environment["PATH"].startswith(sysconfig.get_path("scripts"))
    path = f"{tmp_path}:{spawner.environment['PATH']}"
    output = subprocess.check_output(
        [*spawner.cmd, *config.Spawner.args],
        env=spawner.environment | {"HOME": str(home), "PATH": path},
        text=True,
    )
    assert json.loads(output.splitlines()[-1]) == [config.Spawner.args, spawner.cores, 1, True]
    assert (home / config.Spawner.default_url.removeprefix("/lab/tree/")).is_file() == can_copy
