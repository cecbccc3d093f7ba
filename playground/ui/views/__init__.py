"""Widgets, figures and text for a report. Each module loads only the libraries that it needs."""
