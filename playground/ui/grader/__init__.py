"""Runs submitted notebooks for `playground grade`. It is here because it drives the magic.

A `supervisor` sends each notebook to its `runner` process, which runs the cells in a new kernel.
After an exercise's cell the `listener` in that kernel sends a `snapshot` of what the cell refers
to, and in the runner `judge` grades the cell's text with what `restore` makes of that. The runner
writes to a journal as it goes, so nothing earned is lost when it is killed.
"""
