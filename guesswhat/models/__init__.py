"""The three players: Oracle, QGen and Guesser."""
