"""The exercises of the notebooks in `notebooks/lessons`, a module for each."""
