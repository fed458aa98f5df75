"""Reinforcement learning by self-play. Start at policy_gradient.py."""
