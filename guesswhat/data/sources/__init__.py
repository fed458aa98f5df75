"""Download and read raw files, and prepare games from them."""
