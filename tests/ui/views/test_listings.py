"""Highlighted code, and the excerpts that the Source tab shows."""

from sample_reports import LISTING, failed_run, report, run, span

from playground.compiler.diagnostics import Listing, Source
from playground.ui.views.listings import listing_lines, source_lines
from playground.ui.views.widget.protocol import answer, listing_names


def texts(lines):
    return ["".join(text for _, text in line["tokens"]) for line in lines]


def test_generated_lines_point_at_the_lines_they_came_from():
    made = report(None, [1.0])
    written = {line["origin"]: texts([line])[0] for line in source_lines(made)}
    lines = listing_lines(made, LISTING)
    assert texts(lines) == LISTING.text.splitlines()
    assert written[lines[3]["origin"]] == "    y[i] = 2 * x[i]"
    assert lines[0]["origin"] is None
    assert ["keyword", "fn"] in lines[1]["tokens"]


def test_highlighting_keeps_every_line_in_any_language():
    text = '\n\nx = """a\n\tb"""  # größe \x0c <b>\n\nend'
    for language in ("python", "wgsl", "cuda", "asm", "ir", "no such language"):
        lines = listing_lines(report(None), Listing(language, text, ()))
        assert texts(lines) == text.split("\n")


def test_a_cuda_cell_is_highlighted_below_its_magic():
    text = "# it's\n%%kernel --ref '/*'\n#define N 4\n__global__ void k(float* x) { // so\n}"
    lines = source_lines(report(None, sources=(Source("<cell>", text, "cuda"),), runs=()))
    assert texts(lines) == text.split("\n")
    assert lines[2]["tokens"] == [["meta", "#define N 4"]]
    for token in (["keyword", "__global__"], ["type", "float"], ["comment", "// so"]):
        assert token in lines[3]["tokens"]


def test_only_the_functions_in_use_are_shown_from_a_long_file(tmp_path):
    path = tmp_path / "library.py"
    path.write_text("".join(f"@mark\ndef f{n}(v):\n    return v + {n}\n\n\n" for n in range(100)))
    library = Source(str(path), path.read_text())
    listing = Listing("wgsl", "a\nb\nc", (span(3), span(53, library), span(403, library)))
    made = report(None, runs=(run("wgsl", {}, listing=listing),))
    lines = source_lines(made)
    assert texts(lines)[3:] == [
        *("library.py, line 51", "@mark", "def f10(v):", "    return v + 10"),
        *("library.py, line 401", "@mark", "def f80(v):", "    return v + 80"),
    ]
    origins = [line["origin"] for line in listing_lines(made, listing)]
    assert origins == [lines[at]["origin"] for at in (2, 6, 10)]


def test_the_line_of_an_error_is_marked():
    lines = source_lines(report(None, runs=(failed_run("cpu"),)))
    assert [line["number"] for line in lines if line["faulty"]] == [3]


def test_extra_listings_are_made_only_on_request():
    calls = []

    def assembly():
        calls.append("assembly")
        return Listing("asm", "vaddps %zmm0, %zmm1, %zmm2\n", ())

    made = report(None, runs=(run("cpu", {}, extra_listings={"Assembly": assembly}),))
    answer(made, [], {"kind": "listing", "run": 0, "listing": 0})
    assert not calls
    result, _ = answer(made, [], {"kind": "listing", "run": 0, "listing": 1})
    assert result["text"].startswith("vaddps")


def test_the_simulators_listing_is_offered_once():
    listing = Listing("ir", "kernel", ())
    simulated = run("sim", {}, listing=listing, extra_listings={"IR": lambda: listing})
    assert listing_names(simulated) == ["IR"]
