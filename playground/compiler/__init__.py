"""From a kernel's text to typed IR, and from IR to IR. Nothing here knows a device."""
