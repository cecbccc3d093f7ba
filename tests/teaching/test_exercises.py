"""What `pg.Exercise` lets pass, what it fails, and what it says."""

import re

import numpy as np
import pytest
from kernel_text import from_text

import playground as pg
from playground.teaching import catalogue, exercise
from playground.teaching.task import chosen, patterns
from playground.ui.notebook.cell import Cell
from playground.ui.notebook.exercises import task_for
from playground.ui.notebook.request import CellRequest
from playground.ui.views.grade import bundle


@pytest.fixture(autouse=True)
def no_exercise_is_kept(monkeypatch):
    monkeypatch.delenv(catalogue.FILE_VARIABLE, raising=False)
    yield
    exercise.MADE.clear()


def floats(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)


def doubling(**changes):
    parts = {"inputs": lambda rng, n: {"x": floats(rng, n)}, "ref": lambda x: {"y": 2 * x}}
    return pg.Exercise(changes.pop("name", "twice"), **{**parts, "block": 64, **changes})


def by_block(*lines, parameters="x, y"):
    """The given lines start at line 3."""
    return from_text("\n    ".join([f"def k({parameters}):", "i = global_idx.x", *lines]))


RIGHT = "if i < x.size: y[i] = 2 * x[i]"


def test_a_right_kernel_passes(backend):
    grade = doubling().grade(by_block(RIGHT), on=backend)
    assert grade.ok and grade and grade.size == (1000,)
    assert list(grade.comparison().runs) == [backend]


@pytest.mark.parametrize(
    ("lines", "size", "reason"),
    [
        (["pass"], 1, "stores nothing into y yet"),
        (["y = 2 * x[0]"], 1, r"assign to y\[\.\.\.\], not to the name y"),
        (["y[i] = 2 * x[i]"], 1, "out of bounds on line 3"),
        (["if i <= x.size: y[i] = 2 * x[i]"], 1, "out of bounds"),
        (["if i < x.size: y[i] = 2.001 * x[i]"], 1, "y differs"),
        (["if i < x.size: y[i] = 2 * x[0]"], 2, "1 of 2 elements of y differs"),
        (["if i < min(x.size, 137): y[i] = 2 * x[i]"], 138, "1 of 138 .* never written"),
        (["if i < x.size: y[i] = 2 * x[i % 64]"], 65, "1 of 65 elements of y differs"),
        ([RIGHT, "if i < x.size: x[i] = x[i]"], 1, "stores into x, which is an input"),
        ([RIGHT, "if i == 1 and x.size > 1: y[0] = 2 * x[0]"], 2, "redundant write"),
        (["if i < x.size:", "    barrier()", "    y[i] = 2 * x[i]"], 1, "divergent barrier"),
        (["s = shared(64, f32)", f"{RIGHT} + s[0]"], 1, "uninitialized read on line 4"),
        ([RIGHT, "assert x.size < 500"], 500, "AssertionError"),
        (
            ["s = shared(64, f32)", "if i == 0: s[0] = 2", "if i == 1: s[1] = s[0]", RIGHT],
            1,
            "a race on lines 4 and 5",
        ),
    ],
)
def test_a_failure_is_shown_at_its_smallest_size(lines, size, reason):
    grade = doubling().grade(by_block(*lines), on="sim")
    assert not grade.ok and not grade
    assert grade.size == (size,) and re.search(reason, grade.reason), grade
    assert not grade.comparison()


def test_inputs_are_fresh_unless_the_seed_is_given():
    task, wrong = doubling(), by_block("if i < x.size: y[i] = 1")
    first, second = task.grade(wrong), task.grade(wrong)
    again = task.grade(wrong, seed=first.seed)
    x = [grade.case.arguments["x"][0] for grade in (first, second, again)]
    assert x[0] == x[2] != x[1]
    remembered = by_block(f"if i < x.size: y[i] = {2 * x[0]}")
    assert doubling(sizes=1).grade(remembered, on="sim", seed=first.seed).ok
    assert not doubling(sizes=1).grade(remembered, on="sim").ok


def test_an_unchecked_kernel_is_checked_all_the_same():
    assert "out of bounds" in doubling().grade(by_block("y[i] = 2 * x[i]").unchecked()).reason


def test_an_endless_loop_fails_once(monkeypatch):
    from playground.devices import registry

    monkeypatch.setattr(registry.simulator(), "steps", 20_000)
    sizes = []
    task = doubling(inputs=lambda rng, n: sizes.append(n) or {"x": floats(rng, n)})
    grade = task.grade(by_block(RIGHT, "while x.size > 40: pass"))
    assert "did not end" in grade.reason and sum(n > 40 for n in sizes) == 1


def test_a_wrong_result_on_a_device_fails_too(monkeypatch):
    from playground.runtime.trial import Trial

    download = Trial.download

    def spoilt(self):
        outputs, seconds = download(self)
        outputs["y"][-1] += self._backend.name == "cpu"
        return outputs, seconds

    monkeypatch.setattr(Trial, "download", spoilt)
    assert doubling().grade(by_block(RIGHT), on="cpu").reason.startswith("on cpu, 1 of 1,000")


STAGED = [
    "s = shared(128, f32)",
    "s[2 * thread_idx.x] = x[i * 3 % x.size]",
    "if i % 2: y[i] = 2 * x[i]",
    "else: y[i] = 2 * x[i] + 0 * s[2 * thread_idx.x]",
]


@pytest.mark.parametrize(
    ("name", "used", "words"),
    [
        ("global_reads", 2, "thread 0 of block 0 makes 2 global reads"),
        ("global_writes", 1, "makes 1 global write,"),
        ("shared_reads", 1, "makes 1 shared read,"),
        ("shared_writes", 1, "makes 1 shared write,"),
        ("total_global_reads", 512, "the threads make 512 global reads in all"),
        ("total_global_writes", 256, "256 global writes in all"),
        ("sectors", 12, "a request on line 4 touches 12 sectors"),
        ("bank_conflicts", 1, "line 4 has a 2-way bank conflict"),
        ("divergent_branches", 8, "warps diverge 8 times, most often on line 5"),
    ],
)
def test_each_budget_holds_to_the_unit(name, used, words):
    kernel = by_block(*STAGED)
    assert doubling(sizes=256, budget={name: used}).grade(kernel, on="sim").ok
    over = doubling(sizes=256, budget={name: lambda y: used - y.size // 256}).grade(kernel)
    assert not over.ok and words in over.reason and f"the limit is {used - 1}" in over.reason


def test_atomics_can_be_ruled_out():
    kernel = by_block("if i < x.size: atomic.add(y, i, 2 * x[i])")
    assert doubling(sizes=9, budget={"atomics": 9}).grade(kernel, on="sim").ok
    assert (
        "9 atomic updates, most on line 3"
        in doubling(sizes=9, budget={"atomics": 8}).grade(kernel).reason
    )


def test_a_budget_says_why_an_atomic_counts_as_a_read():
    kernel = by_block("if i < x.size: atomic.add(y, i, 2 * x[i])")
    reason = doubling(sizes=9, budget={"global_reads": 1}).grade(kernel).reason
    assert "2 global reads (an atomic reads and writes), and the limit is 1" in reason


def test_a_loop_left_in_every_thread_is_told_its_budget():
    kernel = by_block("for k in range(x.size): y[k] = 2 * x[k]")
    reason = doubling(sizes=9, grid=1, budget={"global_writes": 1}).grade(kernel).reason
    assert re.search("redundant write on line 3; and over budget: .* 9 global writes", reason)


def test_cheap_requests_do_not_dilute_a_costly_one():
    kernel = by_block(
        "for k in range(50):", "    y[i] = 2 * x[i] + 0 * x[(i * 8 if k == 7 else 0) % 256]"
    )
    assert "touches 32 sectors" in doubling(sizes=256, budget={"sectors": 5}).grade(kernel).reason


def test_swapped_axes_are_found_whatever_the_seed():
    task = pg.Exercise(
        "copy",
        inputs=lambda rng, rows, columns: {"x": floats(rng, rows, columns)},
        ref=lambda x: {"y": x},
        sizes=(range(1, 40), range(1, 40)),
    )
    swapped = from_text("""
        def k(x, y):
            i, j = index()
            if j < x.shape[0]:
                y[i, j] = x[i, j]
    """)
    assert {task.grade(swapped, seed=seed).size for seed in range(5)} == {(1, 2)}


def test_sizes_stay_within_what_is_fair():
    given = patterns([7, (range(64, 1025, 64), 3), (range(40, 0, -1), range(5, 6))])
    sizes = [size for size, _ in chosen(given, np.random.default_rng(0))]
    assert {(7,), (64, 3), (1024, 3), (1, 5), (31, 5), (32, 5), (33, 5), (40, 5)} <= set(sizes)
    assert all(size[0] % 64 == 0 for size in sizes if size[1:] == (3,))
    assert [np.prod(size) for size in sizes] == sorted(np.prod(size) for size in sizes)


def test_in_place_work_scratch_space_scalars_and_defaults():
    def ref(x, step):
        x += step
        return {"x": x, "spare": None}

    task = pg.Exercise(
        "step",
        inputs=lambda rng, n: {"x": floats(rng, n), "spare": np.zeros(n), "step": 3, "n": n},
        ref=ref,
        over=lambda n: n,
    )
    lines = ["if i < x.size:", "    spare[i] = step * ONE", "    x[i] += spare[i]"]
    assert task.grade(by_block(*lines, parameters="step, spare, x, ONE=1"), on="sim").ok
    assert not task.grade(by_block(*lines, parameters="step, spare, x, ONE=2")).ok


def test_an_answer_may_wrap_as_its_reference_does():
    task = pg.Exercise(
        "hash",
        inputs=lambda rng, n: {"x": rng.integers(2**20, 2**30, n, dtype=np.int32)},
        ref=lambda x: {"y": x * 40503},
        block=64,
    )
    assert task.grade(by_block("if i < x.size: y[i] = x[i] * 40503"), on="sim").ok


def test_a_total_may_go_into_one_element():
    task = doubling(ref=lambda x: {"y": x.sum()}, over=lambda x: x.size, sizes=[1, 70])
    assert task.grade(by_block("if i < x.size: atomic.add(y, 0, x[i])"), on="sim").ok


@pytest.mark.parametrize(
    ("parameters", "message"),
    [("xs, y", "no argument named xs"), ("x", "wants its result in y")],
)
def test_a_wrong_signature_shows_the_right_one(parameters, message):
    with pytest.raises(pg.LaunchError, match=rf"(?s){message}.*def k\(x, y\):"):
        doubling().grade(by_block("pass", parameters=parameters))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "a b"}, "letters, digits"),
        ({"inputs": {}}, "inputs must be a function"),
        ({"ref": np.ones(3)}, "ref must be a function"),
        ({"sizes": []}, "nothing would be graded"),
        ({"sizes": range(0)}, "empty or negative"),
        ({"sizes": (10, 100, 1000)}, r"takes \(rng, n\), but would be given rng and 3 lengths"),
        ({"inputs": lambda rng: {}}, "would be given rng and 1 length"),
        ({"sizes": [2.5]}, "an integer, a range"),
        ({"budget": {"global_read": 1}}, "Did you mean global_reads"),
        ({"budget": {"sectors": float("nan")}}, "0 or more"),
        ({"hints": [1]}, "must be a string"),
    ],
)
def test_a_bad_definition_is_refused_and_replaces_nothing(changes, message):
    earlier = doubling()
    with pytest.raises((TypeError, ValueError), match=message):
        doubling(**changes)
    assert catalogue.find("twice") is earlier


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": lambda n, rng: {"x": rng.random(n)}}, "its inputs failed"),
        ({"inputs": lambda rng, n: {"x": [1.0] * n}}, "x is a list"),
        ({"inputs": lambda rng, n: {"x": floats(rng, n), "y": 0.0}}, "give it as an array"),
        ({"inputs": lambda rng, n: {"x": floats(rng, n), "y": np.zeros(n, int)}}, "y fractions"),
        ({"ref": lambda x: {"my y": x}}, "cannot be the name"),
        ({"ref": lambda x: {"y": x, "spare": None}}, "not among the inputs"),
        ({"inputs": lambda rng, n: {"x": np.full(n, np.nan)}}, "all NaN"),
        ({"sizes": 0}, "outputs are empty"),
        ({"grid": lambda x: x.size / 64}, "(?s)its grid failed.*round up"),
        ({"grid": (1, 1, 1, 1)}, "1 to 3 axes"),
        ({"block": "64"}, "its block failed"),
        ({"block": (64, 64)}, "at most 1,024 threads"),
        ({"inputs": lambda rng, n: [1]}, "must give a dict"),
        ({"ref": lambda x: 2 * x}, "must give a dict"),
        ({"ref": lambda z: {}}, "it takes z, but the names are x"),
        ({"ref": lambda x: {"y": None}}, "every kernel would pass"),
        ({"ref": lambda x: {"y": "text"}}, "array of numbers"),
        ({"ref": lambda x: {"x": np.ones((2, 2))}}, "but inputs gives"),
        ({"block": lambda x: 1 // 0}, "its block failed"),
        ({"budget": {"sectors": lambda: float("nan")}}, "0 or more"),
    ],
)
def test_the_learner_is_not_blamed_for_the_exercise(changes, message):
    with pytest.raises(pg.LaunchError, match=message) as caught:
        doubling(**changes).grade(by_block(RIGHT))
    assert "at fault, not the kernel" in str(caught.value)


def test_hints_open_in_order_and_stay_text():
    task = doubling(hints=["<b>one</b> `a<b`", "$two$"], solution="  x < 1\n  <script>")
    page = bundle(task.grade(by_block("pass")))["text/html"]
    order = ["Hint 1 of 2", "&lt;b&gt;one", "<code>a&lt;b</code>", "Hint 2 of 2", "Show the sol"]
    places = [page.index(text) for text in (*order, "x &lt; 1\n&lt;script", "</details>")]
    assert places == sorted(places) and "<script>" not in page
    solved = bundle(task.grade(by_block(RIGHT), on="sim"))["text/html"]
    assert "Hint" not in solved and "Compare with our solution" in solved


def test_an_accent_may_be_pasted_apart_from_its_letter():
    cell = Cell.from_magic("--exercise cafe\N{COMBINING ACUTE ACCENT}", "")
    assert doubling(name="café").task is task_for(CellRequest.parse(cell.flags))


@pytest.mark.parametrize(("spare", "ok"), [(1, True), (2, False)])
def test_a_learners_own_grid_may_have_one_spare_block(spare, ok):
    kernel = from_text("""
        def k(image, turned):
            row, col = global_idx.y, global_idx.x
            if row < turned.shape[0] and col < turned.shape[1]:
                turned[row, col] = image[col, turned.shape[0] - 1 - row]
    """).grid(lambda turned: (-(-turned.shape[1] // 16), -(-turned.shape[0] // 8) + spare))
    grade = catalogue.find("quarter-turn").grade(kernel, on="sim")
    assert grade.ok is ok and ("3 blocks along y, where 1 would do" in grade.reason) is not ok


def test_which_definition_is_used(tmp_path, monkeypatch):
    name, shipped = next(iter(catalogue.shipped().items()))
    assert catalogue.find(name) is shipped
    mine = doubling(name=name)
    assert catalogue.find(name) is mine
    monkeypatch.setenv(catalogue.GRADING_VARIABLE, "1")
    assert catalogue.find(name) is shipped

    text = f"import playground as pg\npg.Exercise({name!r}, inputs=max, ref=len, hints='theirs')"
    (tmp_path / "course.py").write_text(text)
    monkeypatch.setenv(catalogue.FILE_VARIABLE, str(tmp_path / "course.py"))
    assert catalogue.find(name).task.hints == ("theirs",) and exercise.MADE[name] is mine
    monkeypatch.setenv(catalogue.FILE_VARIABLE, str(tmp_path / "absent.py"))
    with pytest.raises(pg.LaunchError, match=r"absent\.py, cannot be run"):
        catalogue.find(name)


def test_a_file_of_exercises_reads_the_data_beside_it_from_any_folder(tmp_path):
    text = "import playground as pg\npg.Exercise(open('name.txt').read(), inputs=max, ref=len)"
    (file := tmp_path / "course.py").write_text(text)
    with pytest.raises(pg.LaunchError, match=r"FileNotFoundError on line 2: .*name\.txt"):
        catalogue.in_file(file)
    (tmp_path / "name.txt").write_text("gain")
    assert list(catalogue.in_file(file)) == ["gain"]
