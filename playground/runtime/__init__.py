"""From a call of a kernel to a finished launch. Start at `kernel`."""
