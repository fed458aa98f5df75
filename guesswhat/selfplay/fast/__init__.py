"""The fast back end. It computes what `selfplay/rollout.py` does, and tests hold the two equal."""
