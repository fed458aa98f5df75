"""The game for a questioner from elsewhere, which asks in text: a Gymnasium environment."""
