"""`playground site`: static files that run the whole product in a learner's browser.

`build.py` has the steps in order. Nothing here runs in the browser but `start.html`.
"""


class SiteError(Exception):
    """Why the site cannot be built, and what to do about it."""
