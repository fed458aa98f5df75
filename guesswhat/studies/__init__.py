"""Experiments outside the pipeline: the ablation, and the comparison of decoders."""
