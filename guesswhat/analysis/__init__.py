"""Measures over played games, as pure functions."""
