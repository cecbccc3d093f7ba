"""The LLVM instructions behind each name in `lanes`."""
