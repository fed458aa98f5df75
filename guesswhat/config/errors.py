"""The one error that users are meant to read."""


class GuessWhatError(Exception):
    """Bad input or settings. The message says where, what, and what to do."""
