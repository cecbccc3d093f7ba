"""`Kernel.tune`: checks and times the candidates. `playground.runtime.tuning` stores the winner."""
