"""Playing with a trained agent, in a browser or a terminal."""
