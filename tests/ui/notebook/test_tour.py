"""The tours run top to bottom in a real Jupyter kernel, with the verdicts that they promise."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

TOUR = Path(__file__).parents[3] / "notebooks" / "tour.ipynb"
LANGUAGE = TOUR.with_name("language.ipynb")
TENSORS = TOUR.with_name("tensors.ipynb")
GALLERY = TOUR.with_name("gallery.ipynb")
CUDA_C = TOUR.with_name("cuda-c.ipynb")
VERDICTS = {
    "sigmoid": "pass",
    "blur": "pass",
    "edges": "pass",
    "shade": "pass",
    "off-by-one": "fail",
    "matmul": "pass",
    "race": "fail",
}


def verdicts(shown):
    assert "application/vnd.jupyter.widget-view+json" in shown.data
    assert "data:image/" in shown.data["text/html"]
    return re.findall(r"^  (wgsl|cpu) +(\w+)", shown.data["text/plain"], re.MULTILINE)


def test_the_tour(both_backends, tmp_path):
    tour = nbformat.read(TOUR, as_version=4)
    cells = {cell.id: cell for cell in tour.cells}
    assert {name for name in cells if "%%kernel " in cells[name].source} == {*VERDICTS, "bounds"}
    mended = cells["off-by-one"].source.replace("(-radius, radius)", "(-radius, radius + 1)")
    tour.cells.append(nbformat.v4.new_code_cell(mended, id="mended"))
    ordered = cells["race"].source.replace("    mirrored[", "    barrier()\n    mirrored[")
    tour.cells.append(nbformat.v4.new_code_cell(ordered, id="ordered"))
    NotebookClient(tour, timeout=300, store_widget_state=False).execute(cwd=str(tmp_path))

    outputs = {cell.id: cell.get("outputs", []) for cell in tour.cells}
    for name, verdict in {**VERDICTS, "mended": "pass", "ordered": "pass"}.items():
        (shown,) = outputs[name]
        assert verdicts(shown) == [(backend, verdict) for backend in both_backends], name
    assert "a race on lines 5 and 6" in outputs["race"][0].data["text/plain"]
    (message,) = outputs["bounds"]
    assert "BoundsError" in message.text and "line 4" in message.text
    assert outputs["reuse"][0].data["text/html"].count("data:image/png") == 3


def test_the_language_tour(both_backends, tmp_path):
    assert f"]({LANGUAGE.name})" in nbformat.read(TOUR, as_version=4).cells[-1].source
    tour = nbformat.read(LANGUAGE, as_version=4)
    NotebookClient(tour, timeout=300, store_widget_state=False).execute(cwd=str(tmp_path))

    outputs = {cell.id: cell.outputs for cell in tour.cells if cell.source.startswith("%%kernel")}
    (message,) = outputs.pop("assert")
    assert "KernelAssertionError" in message.text and "line 4" in message.text
    printed = outputs["print"].pop(0)
    assert printed.name == "stdout" and len(printed.text.splitlines()) == 4
    assert len(outputs) == 7
    for name, (shown,) in outputs.items():
        assert verdicts(shown) == [(backend, "pass") for backend in both_backends], name


def test_the_tensor_tour(tmp_path):
    assert f"]({TENSORS.name})" in nbformat.read(TOUR, as_version=4).cells[-1].source
    tour = nbformat.read(TENSORS, as_version=4)
    NotebookClient(tour, timeout=300, store_widget_state=False).execute(cwd=str(tmp_path))

    outputs = {cell.id: cell.outputs for cell in tour.cells if cell.get("outputs")}
    assert sum("FallbackWarning" in str(shown) for shown in outputs.values()) <= 1
    shown = {name: each[-1].data["text/plain"] for name, each in outputs.items()}
    assert "data:image/png" in outputs["setup"][-1].data["text/html"]
    assert shown["explain"].startswith("7 ops in 1 kernel")
    assert "activity = mean(" in shown["layer"] and shown["kernels"].startswith("%%kernel")
    raced = re.findall(r"^  ([\w ]+) on \w+ +(\w+)", shown["race"], re.MULTILINE)
    assert raced == [(label, "pass") for label in ("naive", "tiled", "four rows", "library")]
    assert "rejected TILE=64" in shown["tune"]
    assert re.search(r"table on \w+ +differ", shown["attention"])


def test_the_gallery(both_backends, tmp_path):
    assert f"]({GALLERY.name})" in nbformat.read(TOUR, as_version=4).cells[-1].source
    tour = nbformat.read(GALLERY, as_version=4)
    NotebookClient(tour, timeout=300, store_widget_state=False).execute(cwd=str(tmp_path))

    outputs = {cell.id: cell.outputs for cell in tour.cells if cell.source.startswith("%%kernel")}
    assert [verdict for _, verdict in verdicts(outputs.pop("rays")[0])] == ["ran", "agree"]
    assert len(outputs) == 8
    for name, (shown,) in outputs.items():
        assert verdicts(shown) == [(backend, "pass") for backend in both_backends], name
        assert "check: clean" in shown.data["text/plain"], name
    texts = {cell.id: str(cell.get("outputs")) for cell in tour.cells}
    assert "Animation of step" in texts["wave"] and "marked as benign" in texts["bfs"]


def test_the_cuda_c_tour(both_backends, notebook):
    assert f"]({CUDA_C.name})" in nbformat.read(TOUR, as_version=4).cells[-1].source
    cells = nbformat.read(CUDA_C, as_version=4).cells
    sources = {cell.id: cell.source for cell in cells if cell.cell_type == "code"}
    sources["mended"] = sources["race"].replace("stride];", "stride];\n__syncthreads();")
    notebook.run("del x, y")
    outputs = {name: notebook.run(source) for name, source in sources.items()}
    assert "a race on line 8" in outputs["race"] and "[10., 10., 10., 10.]" in outputs["call"]
    for name in ("scale", "to_grey", "block_sums", "matmul"):
        assert [run.verdict for run in notebook.report(name).runs] == ["pass", "pass"], name


@pytest.mark.parametrize(
    "path", [TOUR, LANGUAGE, TENSORS, GALLERY, CUDA_C], ids=lambda path: path.stem
)
def test_a_tour_is_shipped_without_outputs(path):
    tour = nbformat.read(path, as_version=4)
    nbformat.validate(tour)
    assert not any(cell.get("outputs") for cell in tour.cells)
