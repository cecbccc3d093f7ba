"""Compiles modules while the site is built, or each learner's every start would do it.

Bytecode belongs to one version of Python, so the site's own Pyodide makes it, under Node.
"""

from __future__ import annotations

import json
import subprocess
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from playground.ui.site import SiteError, downloads

_NODE = """
const pyodide = await (await import(process.argv[2])).loadPyodide();
pyodide.mountNodeFS("/packages", process.cwd());
pyodide.runPython("exec(open('/packages/program.py').read())");
"""
_PYTHON = """
import importlib.util, marshal, sys, zipfile
sys.path.append("/packages")
for name in {imports}:
    importlib.import_module(name)
stdlib = zipfile.ZipFile(next(path for path in sys.path if path.endswith(".zip")))
imported = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
with zipfile.ZipFile("/packages/bytecode.zip", "w") as archive:
    for path in sorted(set({chosen} or imported)):
        if path.startswith(stdlib.filename):
            name = path.removeprefix(stdlib.filename + "/")
            source, target = stdlib.read(name), "stdlib/" + name + "c"
        elif path.startswith("/packages/") and path.endswith(".py"):
            source, target = open(path, "rb").read(), importlib.util.cache_from_source(path)[1:]
        else:
            continue
        # Flags of 1 say that the source need not be checked (PEP 552).
        header = importlib.util.MAGIC_NUMBER + bytes([1, 0, 0, 0])
        code = marshal.dumps(compile(source, path, "exec", dont_inherit=True))
        archive.writestr(target, header + importlib.util.source_hash(source) + code)
"""

Files = dict[str, bytes]


def of_all(files: Mapping[str, bytes]) -> Files:
    """The bytecode of every module among these, by its path in their wheel."""
    return _compile(files, [], [f"/packages/{name}" for name in files])[0]


def of_imported(files: Mapping[str, bytes], imports: Sequence[str]) -> tuple[Files, Files]:
    """Of what these imports load from the files, and from the standard library's archive."""
    return _compile(files, imports, [])


def _compile(
    files: Mapping[str, bytes], imports: Sequence[str], chosen: Sequence[str]
) -> tuple[Files, Files]:
    with tempfile.TemporaryDirectory(prefix="playground-") as scratch:
        folder = Path(scratch).resolve()
        program = _PYTHON.format(imports=json.dumps(imports), chosen=json.dumps(chosen))
        for name, content in {**files, "program.py": program.encode()}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        (folder / "main.mjs").write_text(_NODE)
        runtime = (downloads.pyodide() / "pyodide.mjs").as_uri()
        done = subprocess.run(
            [*downloads.node_program("node"), "main.mjs", runtime],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
        if done.returncode:
            raise SiteError(f"Pyodide could not compile the packages:\n{done.stderr[-3000:]}")
        with zipfile.ZipFile(folder / "bytecode.zip") as archive:
            found: dict[str, Files] = {"packages": {}, "stdlib": {}}
            for member in archive.namelist():
                place, name = member.split("/", 1)
                found[place][name] = archive.read(member)
    return found["packages"], found["stdlib"]
