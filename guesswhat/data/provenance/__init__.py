"""What a set of games is, and what is published about the real one."""
