"""A real IPython shell with the extension loaded."""

import atexit
import re
import sys
import textwrap

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


class Notebook:
    def __init__(self, shell, capsys):
        self.shell = shell
        self.variables = shell.user_ns
        self.output = ""  # what the last cell printed, without colours
        self._capsys = capsys

    def __getitem__(self, name):
        return self.variables[name]

    def run(self, cell):
        assert self._execute(cell) is None, self.output
        return self.output

    def fail(self, cell):
        """The error, once it is seen to be shown without a traceback."""
        error = self._execute(cell)
        assert error is not None, self.output
        assert "Traceback" not in self.output and "playground/" not in self.output, self.output
        return error

    def underlined(self):
        """The text that the error's caret marks."""
        line, carets = re.search(r"^(  line \d+ \| .*)\n( +\^+)$", self.output, re.M).groups()
        return line[carets.index("^") : len(carets)]

    def report(self, kernel):
        return self[kernel].last._report

    def _execute(self, cell):
        result = self.shell.run_cell(textwrap.dedent(cell).removeprefix("\n"))
        self.output = re.sub(r"\x1b\[[\d;]*m", "", "".join(self._capsys.readouterr()))
        return result.error_before_exec or result.error_in_exec


@pytest.fixture
def notebook(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    notebook = Notebook(
        InteractiveShell.instance(config=Config(HistoryManager={"enabled": False})), capsys
    )
    notebook.run("""
        %load_ext playground
        import numpy as np
        x = np.arange(8, dtype=np.float32)
        y = np.full(8, -1, np.float32)
    """)
    yield notebook
    # At exit each shell would collect all garbage, which adds up to minutes.
    atexit.unregister(notebook.shell.atexit_operations)
    InteractiveShell.clear_instance()
