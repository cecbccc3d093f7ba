"""The `%%kernel` cell magic."""
