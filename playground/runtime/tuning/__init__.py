"""The winners of tunings: what they are stored by, and how launches find them."""
