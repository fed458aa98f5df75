"""The exported agent: write it, load it, and play one game with it."""
