"""Find and decode pictures, and turn them into image vectors."""
