"""What `pg.explain` returns, as text and as HTML."""
