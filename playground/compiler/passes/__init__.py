"""Rewrites from IR to IR. docs/architecture.md gives their order."""
