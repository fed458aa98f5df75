"""Play batches of games, for training and evaluation alike. Start reading at rollout.py."""
