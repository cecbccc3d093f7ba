"""The name by which Jupyter's configuration enables the server extension."""

from playground.ui.lab_server import load as _load_jupyter_server_extension  # noqa: F401


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
