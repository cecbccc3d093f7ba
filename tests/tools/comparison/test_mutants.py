"""No right kernel fails and no wrong one passes, among kernels that are changed automatically.

By default each kernel gets a seeded sample of its mutants. `PLAYGROUND_MUTANTS=all` tries them all,
and with `-s` prints how many there were of each class.
"""

import os
import random
from collections import Counter

import pytest
from mutation.mutants import mutants
from mutation.oracle import classify, outputs
from mutation.subjects import subjects

import playground as pg
from playground.devices import registry

SAMPLE = 4
# A reference that is only an array has rounding of its own, which hides smaller differences.
VISIBLE_IN_AN_ARRAY = 1e-4

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


@pytest.fixture(scope="module")
def tally():
    counts = Counter()
    yield counts
    print(f"\n{len(subjects())} kernels; mutants: {dict(counts)}")


@pytest.fixture(autouse=True)
def short_budgets(monkeypatch):
    """Many mutants never end."""
    monkeypatch.setattr(registry.simulator(), "steps", 400_000)


def verdict(subject, text, ref):
    kernel, options = subject.kernel(text), {"check": False, "partial": subject.partial}
    return pg.compare(kernel, **subject.values, ref=ref, on="sim", **options).runs["sim"]


def test_there_are_enough_kernels():
    assert len(subjects()) >= 60


@pytest.mark.parametrize("name", subjects())
def test_verdicts_on_a_kernel_and_its_mutants(name, tally):
    subject = subjects()[name]
    for ref in (subject.ref, subject.expected):
        assert (run := verdict(subject, subject.text, ref)).ok, run

    original = [outputs(subject, subject.text, wide) for wide in (False, True)]
    everything = os.environ.get("PLAYGROUND_MUTANTS") == "all"
    misjudged, judged = [], 0
    for change, text in mutants(subject.text, random.Random(name)):
        kind, apart = classify(subject, text, original)
        tally[kind] += 1
        if kind in ("refused", "borderline"):
            continue
        refs = {"function": subject.ref}
        if kind == "equivalent" or VISIBLE_IN_AN_ARRAY < apart < float("inf"):
            refs["array"] = subject.expected
        for form, ref in refs.items():
            if (run := verdict(subject, text, ref)).ok != (kind == "equivalent"):
                misjudged.append(f"{change}: {kind} ({apart:.1e}), but with the {form}: {run}")
        if (judged := judged + 1) == SAMPLE and not everything:
            break
    assert judged and not misjudged, "\n".join(misjudged)
