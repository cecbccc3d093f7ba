"""The typed, structured intermediate representation. `nodes` states its invariants."""
