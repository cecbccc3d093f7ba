"""A report of runs and checks as text, as static HTML and as a matplotlib figure."""
