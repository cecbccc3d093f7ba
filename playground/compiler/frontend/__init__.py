"""From a Python function and the types of its arguments to typed IR. Start at `lower`."""
