"""`playground site`: static files that run the whole product in a learner's browser.

`build.py` has the steps in order. Nothing here runs in the browser but `start.html`.
"""

from collections.abc import Sequence

_MOST_LISTED = 40


class SiteError(Exception):
    """Why the site cannot be built, and what to do about it."""


def bulleted(lines: Sequence[str]) -> str:
    more = len(lines) - _MOST_LISTED
    shown = [*lines[:_MOST_LISTED], *[f"and {more} more"] * (more > 0)]
    return "\n".join(f"  {line}" for line in shown)
