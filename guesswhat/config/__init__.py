"""The settings in params.yaml: reading, checking, rewriting and migrating them. Start with params.py."""
