"""`pg.animate`: a simulation that a page steps and shows live."""
