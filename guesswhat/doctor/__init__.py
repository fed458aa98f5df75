"""`guesswhat doctor`: time a few real steps of each stage, and project what the whole run will need."""
