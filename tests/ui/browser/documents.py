"""Notebooks for the browser to open."""

import os
from concurrent.futures import ThreadPoolExecutor

import nbformat
from nbclient import NotebookClient


def notebook_of(*sources):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


def executed(document, settings_folder):
    """With its outputs and the state of its widgets, as `nbconvert --execute` leaves it."""
    environment = os.environ | {"IPYTHONDIR": str(settings_folder)}
    with ThreadPoolExecutor(1) as thread:  # Playwright holds this thread's event loop
        return thread.submit(NotebookClient(document).execute, env=environment).result()
