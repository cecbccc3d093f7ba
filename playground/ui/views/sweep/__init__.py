"""What `pg.sweep` returns, as text, as HTML and as a matplotlib figure."""
