"""Versioned files: tensors, checkpoints, learning curves, scores and timings."""
