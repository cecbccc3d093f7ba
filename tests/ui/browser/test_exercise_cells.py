"""A learner solves a lesson's first exercise in JupyterLab."""

import pytest

from playground.teaching import catalogue

pytestmark = pytest.mark.slow

STARTER = """%%kernel --exercise fahrenheit
def to_fahrenheit(celsius, fahrenheit):
    i = index()
    fahrenheit[i] = celsius[i]"""


def test_an_exercise_fails_gives_its_hints_in_turn_and_is_solved(notebook, expect):
    hints = len(catalogue.find("fahrenheit").task.hints)
    notebook.run("%load_ext playground")
    output = notebook.run(STARTER)
    card = output.locator(".kp-grade")
    expect(card).to_contain_text("Not solved yet")
    expect(card).to_contain_text("smallest failing input")
    expect(output.locator(".kp-verdicts")).to_contain_text("fail")

    titles = [f"Hint {n} of {hints}" for n in range(1, hints + 1)] + ["Show the solution"]
    for opened, title in enumerate(titles):
        expect(card.locator("summary:visible")).to_have_text(titles[: opened + 1])
        expect(card.locator("details pre")).to_be_hidden()
        card.get_by_text(title).press("Enter")

    output = notebook.run(card.locator("details pre").inner_text(), again=True)
    expect(output.locator(".kp-grade")).to_contain_text("✓ Solved")
    expect(output.locator(".kp-grade summary")).to_have_text(["Compare with our solution"])
    expect(output.locator(".kp-check")).to_contain_text("clean")
