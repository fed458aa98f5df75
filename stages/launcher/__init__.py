"""The parts of `guesswhat run`. No stage depends on them, so an edit here retrains nothing."""
