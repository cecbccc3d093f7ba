"""Exercises that grade themselves, and the lessons."""
