"""Right kernels, their mutants, and an oracle that says which mutants are wrong."""
