"""A questioner that needs no RL: it asks by expected information gain (Lee, Heo and Zhang 2018)."""
