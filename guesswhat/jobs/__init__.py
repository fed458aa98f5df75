"""What surrounds the stages: their origins, their work in progress, and `guesswhat run`."""
