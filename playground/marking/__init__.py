"""`playground grade`: runs submitted notebooks and says what each has earned.

`submissions` finds and reads them. For each, `supervisor` starts a `runner` process, which starts
a Jupyter kernel. Both write to a `journal` as they go, so nothing earned is lost when they are
killed. `marks` reads the journal, against the exercises that `syllabus` says count, and `sheet`
writes the table and the CSV.
"""
