"""The one error that users are meant to read."""


class GuessWhatError(Exception):
    """Bad input or settings. The message says where, what, and what to do."""


class TooLittleData(GuessWhatError):
    """The data is too small for a player that the paper lacks. The report goes on without its row."""


def is_gpu_taken(message: str) -> bool:
    """Whether CUDA's error says that the card is full, or is another process's in exclusive mode."""
    return any(words in message for words in ("out of memory", "busy or unavailable", "_ALLOC_FAILED"))
