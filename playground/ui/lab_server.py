"""The Jupyter server's part of the JupyterLab extension: the launcher's lessons, and exports."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.services.contents.filemanager import FileContentsManager
from jupyter_server.utils import url_path_join
from tornado import web

from playground.teaching.materials import copy_notebooks, shipped_notebooks
from playground.ui.export import configure

_FOLDER = "playground-notebooks"
_FIRST_LESSON = "lessons/00-start-here.ipynb"


def lessons_folder(root: Path) -> Path:
    """The root itself if it has lessons already, as `playground lab` leaves it."""
    names = (path.name for path in (shipped_notebooks() / "lessons").glob("*.ipynb"))
    return root if any((root / "lessons" / name).exists() for name in names) else root / _FOLDER


class LessonsHandler(APIHandler):
    auth_resource = "contents"

    @web.authenticated
    @authorized
    async def post(self) -> None:
        """It takes no path from the request, and so can write nowhere else."""
        if not isinstance(self.contents_manager, FileContentsManager):
            raise web.HTTPError(501, "This server does not keep its notebooks in a folder.")
        root = Path(self.contents_manager.root_dir)
        folder = root / _FOLDER
        try:
            folder = lessons_folder(root)
            await asyncio.to_thread(copy_notebooks, folder)
        except OSError as error:
            # Not an `HTTPError`, which takes a % in the folder's name for a format.
            self.set_status(409)
            await self.finish({"message": f"Cannot put the lessons in {folder}: {error.strerror}."})
            return
        await self.finish({"path": (folder / _FIRST_LESSON).relative_to(root).as_posix()})


def load(server: Any) -> None:
    configure(server.config)
    route = url_path_join(server.web_app.settings["base_url"], "kernel-playground", "lessons")
    server.web_app.add_handlers(".*$", [(route, LessonsHandler)])
