"""The back ends. They share `protocol` and `emission`, and do not know each other."""
