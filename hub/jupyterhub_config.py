"""JupyterHub for a class on one Linux machine. docs/how-to/hub.md says how to set it up.

Members of one Unix group log in with their own passwords, and each works under their own account.
"""

import os
import sysconfig
from collections import Counter
from typing import Any

GROUP = "learners"  # the Unix group whose members may log in
ADMINS: set[str] = set()  # accounts that may also open and stop any learner's server
CLASS_SIZE = 30  # the cores are divided among this many
GIGABYTES = 2  # the most that any one process of a learner's may allocate
IDLE_MINUTES = 60  # an idle kernel is then stopped, which frees its memory
# Until both are set, only this machine can connect: passwords never cross a network in the clear.
CERTIFICATE = ""  # the path of the TLS certificate, with its chain
KEY = ""  # the path of its private key

c: Any = get_config()  # type: ignore[name-defined]  # noqa: F821

if bool(CERTIFICATE) != bool(KEY):
    raise SystemExit("jupyterhub_config.py: set both CERTIFICATE and KEY, or neither.")
if CERTIFICATE:
    c.JupyterHub.bind_url = "https://:443"
    c.JupyterHub.ssl_cert, c.JupyterHub.ssl_key = CERTIFICATE, KEY
else:
    c.JupyterHub.bind_url = "http://127.0.0.1:8000"

c.JupyterHub.authenticator_class = "pam"
c.PAMAuthenticator.allowed_groups = {GROUP}
c.Authenticator.admin_users = ADMINS
c.Authenticator.allow_existing_users = False  # leaving the group ends the right to log in

# The lessons are copied by the learner's own account: root never writes into a learner's folder.
# If that fails, as on a full disk, the server still starts, so that the learner can make room.
# A kernel's socket goes in the runtime folder, whose path must therefore be short.
START = """
playground lab "$HOME/playground-notebooks" --copy-only
JUPYTER_RUNTIME_DIR="$HOME/.run" exec jupyterhub-singleuser "$@"
"""
c.JupyterHub.spawner_class = "localprocess"
c.Spawner.default_url = "/lab/tree/playground-notebooks/lessons/00-start-here.ipynb"
c.Spawner.disable_user_config = True
c.Spawner.http_timeout = c.Spawner.start_timeout = 300  # a whole class starts at once
c.Spawner.environment = {"PATH": f"{sysconfig.get_path('scripts')}:/usr/local/bin:/usr/bin:/bin"}
c.Spawner.args = [
    "--KernelManager.transport=ipc",  # any account could read a kernel's output from a TCP port
    f"--MappingKernelManager.cull_idle_timeout={IDLE_MINUTES * 60}",
    "--MappingKernelManager.cull_connected=True",
]

CORES = sorted(os.sched_getaffinity(0))
CORES_EACH = max(1, len(CORES) // CLASS_SIZE)
# The `cpu` back end counts the cores that it may run on. These libraries may count the machine's.
THREAD_VARIABLES = (
    "LP_NUM_THREADS",  # Mesa's software adapter
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
shares: dict[Any, list[int]] = {}  # the cores of each running server, by its spawner


def give_share(spawner: Any) -> None:
    """Confines a server, and all that it starts, to the cores that have the fewest learners."""
    take_share_back(spawner)
    learners = Counter(core for cores in shares.values() for core in cores)
    shares[spawner] = cores = sorted(CORES, key=learners.__getitem__)[:CORES_EACH]
    spawner.environment = spawner.environment | dict.fromkeys(THREAD_VARIABLES, str(len(cores)))
    spawner.cmd = [
        *("taskset", "--cpu-list", ",".join(map(str, cores))),
        *("prlimit", f"--data={int(GIGABYTES * 2**30)}"),
        *("sh", "-c", START, "sh"),
    ]


def take_share_back(spawner: Any) -> None:
    shares.pop(spawner, None)


c.Spawner.pre_spawn_hook = give_share
c.Spawner.post_stop_hook = take_share_back
