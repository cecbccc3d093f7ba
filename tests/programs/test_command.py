"""`playground run`."""

import pytest

from playground.ui import cli

PROGRAM = """#include "parts/twice.cuh"
int main(int argc, char** argv) {
\tint* x;
\tcudaMallocManaged(&x, 4);
\t*x = atoi(argv[1]);
\ttwice<<<1, atoi(argv[2])>>>(x);
\tcudaDeviceSynchronize();
\tprintf("%d %s\\n", *x, argv[argc - 1]);
}
"""


@pytest.fixture
def command(tmp_path, capsys):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/twice.cuh").write_text("\n__global__ void twice(int* x) { *x *= 2; }")

    def run(*words, text=PROGRAM):
        (path := tmp_path / "my program.cu").write_text(text, "utf-8-sig", newline="\r\n")
        return cli.main(["run", str(path), *words]), *capsys.readouterr()

    return run


def test_a_file_with_a_bom_crlf_tabs_and_an_include(command):
    status, out, err = command("--on", "sim", "--", "21", "1", "--check")
    assert (status, out, err) == (0, "42 --check\n", "1 launch: 1 checked for races in full.\n")


def test_a_race_in_a_header(command):
    status, out, err = command("--check", "--on", "sim", "--", "21", "2")
    assert status == 1 and out
    assert "error: race" in err and "line 2 |" in err and "twice.cuh" in err


@pytest.mark.parametrize(
    ("text", "words", "status", "said"),
    [
        (PROGRAM, [], 1, "through a null pointer"),
        (PROGRAM, ["--on", "cup"], 2, "no back end named 'cup'"),
        ("int main() { return 1 }", [], 2, "line 1 |"),
        ("__global__ void k() { x = 1; } int main() { k<<<1, 1>>>(); }", [], 2, "x is not"),
        ("__global__ void k() {}", [], 2, "no main function"),
        ("int main() { return -1; }", [], 255, ""),
    ],
)
def test_the_status(command, text, words, status, said):
    given, _, err = command("--on", "sim", *words, text=text)
    assert given == status and said in err


def test_a_missing_file(tmp_path, capsys):
    assert cli.main(["run", str(tmp_path / "absent.cu")]) == 2
    assert "absent.cu cannot be read" in capsys.readouterr().err
