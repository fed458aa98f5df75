"""Play batches of games, for training and evaluation alike. Start at rollout.py."""
