"""`pg.explain`: the graph behind a tensor, its kernels, and what fusion saves."""
