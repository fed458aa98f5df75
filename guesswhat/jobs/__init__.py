"""Running jobs: `make` reuses them by their keys, or runs them on this machine or on Slurm."""
