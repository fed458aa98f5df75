"""The study that compares QGen's decoders."""
