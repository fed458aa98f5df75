"""Games, pictures and where they come from."""
