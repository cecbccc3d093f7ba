"""`playground bench`: our kernels beside the tools that a user would pick instead."""
