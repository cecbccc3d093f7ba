"""`%%cuda` in a real IPython."""

import pytest


def test_arguments_and_input(notebook, monkeypatch):
    monkeypatch.setattr("builtins.input", iter(["4", "5"]).__next__)
    printed = notebook.run("""
        %%cuda --on=sim -- "two words" --check
        int main(int argc, char** argv) {
            int a, b;
            scanf("%d %d", &a, &b);
            printf("%s|%s|%d", argv[1], argv[2], a * b);
        }
    """)
    assert printed == "two words|--check|20" and not notebook["cuda_launches"]


def test_a_race_fails_the_cell_and_its_launch_is_kept(notebook):
    error = notebook.fail("""
        %%cuda --on sim
        __global__ void k(int* x) { *x = threadIdx.x; }
        int main() { int* x; cudaMalloc(&x, 4); k<<<1, 2>>>(x); }
    """)
    assert "status 1" in error.message and "line 2 | __global__" in notebook.output
    assert not notebook["cuda_launches"][0].check().ok


@pytest.mark.parametrize(
    ("cell", "words", "marked"),
    [
        ("%%cuda --chek\nint main() {}", "Did you mean --check?", "%%cuda --chek"),
        ("%%cuda --on\nint main() {}", "needs a value", "%%cuda --on"),
        ("%%cuda\nint main() { return missing; }", "not declared", "missing"),
        ("%%cuda --on sim\nint main() { int* p = 0; return *p; }", "null pointer", "*p"),
    ],
)
def test_errors(notebook, cell, words, marked):
    assert words in str(notebook.fail(cell)) and notebook.underlined() == marked
