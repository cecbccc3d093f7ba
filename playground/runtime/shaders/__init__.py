"""Hand-written WGSL: reads a shader's interface, binds arguments to it, and runs it safely."""
