"""What users do with a kernel besides running it: check, compare, sweep, tune and explain."""
