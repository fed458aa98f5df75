"""Supervised pretraining, policy gradient and checkpoints."""
