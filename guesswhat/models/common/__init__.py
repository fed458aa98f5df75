"""What the three models share."""
