"""A launch for each kernel, with the results that NumPy gives."""
