"""QGen, the question generator, in each of its kinds."""
