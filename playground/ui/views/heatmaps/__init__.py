"""Turns arrays into heatmaps, for the widget, the static pictures and the figures."""
