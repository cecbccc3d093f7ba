"""A tuned kernel as text, as HTML and as a matplotlib figure."""
