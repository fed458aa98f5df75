"""The engine that plays batches of games, for training and evaluation alike."""
