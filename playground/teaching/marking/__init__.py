"""The records of `playground grade`: submissions in, marks out. `ui/grader` runs the notebooks.

`submissions` finds the notebooks among `files`, and `notebooks` reads them. `marks` reads the
`journal` of a run, against the exercises that `syllabus` says count, and `sheet` writes the table
and the CSV.
"""
