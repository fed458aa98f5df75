"""Prepared games, their vocabulary and their image vectors: what the models read."""
