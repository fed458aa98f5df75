"""Supervised learning from the recorded games."""
