"""The simulator: runs the unoptimised IR on NumPy arrays that have a lane for each thread."""
