"""Supervised pretraining, and reinforcement learning."""
