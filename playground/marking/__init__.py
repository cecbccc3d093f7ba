"""`playground grade`: runs submitted notebooks and says what each has earned.

`submissions` finds them among `files`, and `notebooks` reads them. A `supervisor` sends each to its
`runner` process, which runs the cells in a new kernel. After an exercise's cell the `listener`
in that kernel sends a `snapshot` of what the cell refers to, and in the runner `judge` grades the
cell's text with what `restore` makes of that. The runner writes to a `journal` as it goes, so
nothing earned is lost when it is killed. `marks` reads the journal, against the exercises that
`syllabus` says count, and `sheet` writes the table and the CSV.
"""
