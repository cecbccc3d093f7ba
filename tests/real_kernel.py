"""An ipykernel in a process of its own, spoken to as a notebook's page speaks to it."""

import os
from contextlib import contextmanager

PATIENCE = 300  # seconds


@contextmanager
def started_kernel(settings_folder):
    """Its client."""
    from jupyter_client.manager import start_new_kernel  # the aarch64 environment has no Jupyter

    environment = os.environ | {"IPYTHONDIR": str(settings_folder)}
    manager, client = start_new_kernel(startup_timeout=PATIENCE, env=environment)
    try:
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def exchange(client, kind, content, metadata, on_message=lambda message: None):
    """Sends a request, and gives its id and what the kernel published for it until it was idle.

    `on_message` gets every published message, whichever request it belongs to.
    """
    request = client.session.msg(kind, content, metadata=metadata)
    client.shell_channel.send(request)
    messages = []
    while True:
        on_message(message := client.get_iopub_msg(timeout=PATIENCE))
        if message["parent_header"].get("msg_id") == request["msg_id"]:
            if message["content"].get("execution_state") == "idle":
                return request["msg_id"], messages
            messages.append(message)
