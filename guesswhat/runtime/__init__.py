"""The machine that a stage runs on: its device, and the time left."""
