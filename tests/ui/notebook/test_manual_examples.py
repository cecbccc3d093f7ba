"""Each page's examples run in order in a new notebook, and print what the page shows."""

import pytest
from manual import EXTENDING, PAGES, examples, is_excerpt

from playground import cuda

pytestmark = pytest.mark.slow

SET_UP = "%reset -f\nimport numpy as np\nimport playground as pg"


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page != EXTENDING])
def test_the_examples_on(page, notebook, monkeypatch, request, tmp_path):
    if any(".export(" in code for code, _ in examples(page)):
        monkeypatch.chdir(tmp_path)
    if "import torch" in examples(page)[0].code:
        pytest.importorskip("torch")
    if any("wgsl" in code + output for code, output in examples(page)):
        request.getfixturevalue("both_backends")
    monkeypatch.setenv("PLAYGROUND_BACKEND", "sim")  # plain calls then compile nothing
    request.addfinalizer(cuda.uninstall)
    notebook.run(SET_UP)
    for code, shown in examples(page):
        printed = notebook.run(code)
        assert is_excerpt(shown, printed), f"{code}\nprinted\n{printed}"
        if code.startswith("%%kernel") and not shown:
            assert "fail" not in printed and "did not run" not in printed, f"{code}\n{printed}"
