"""`Kernel.export`: one launch as a file that stands alone."""
