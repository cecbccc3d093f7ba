"""What every front end builds IR with. Nothing here depends on Python's syntax.

A front end implements `signature.KernelDefinition`. It chooses a `Dialect`, adds statements with a
`Builder`, and applies ops with `arithmetic.operate`.
"""
