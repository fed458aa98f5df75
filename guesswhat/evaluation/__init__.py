"""Score agents by playing the held-out games."""
