"""The same work in other libraries. Each module loads only if its library is installed."""
