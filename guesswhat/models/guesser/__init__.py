"""The Guesser, in each of its kinds."""
