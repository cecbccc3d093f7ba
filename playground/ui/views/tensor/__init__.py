"""A tensor as text and as HTML."""
