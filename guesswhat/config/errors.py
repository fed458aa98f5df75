"""The errors that users are meant to read. Commands and stages print them without a traceback."""

# How CUDA and its libraries word the errors of a GPU that cannot take any more work.
_GPU_TAKEN_PHRASES = ("out of memory", "busy or unavailable", "_ALLOC_FAILED")


class GuessWhatError(Exception):
    """Bad input or settings. The message says where, what, and what to do."""


class TooLittleData(GuessWhatError):
    """There are too few games to train an optional player, such as the planner. The report omits its row."""


def is_gpu_taken(message: str) -> bool:
    """Return whether CUDA's error says that the GPU is full, or that another process has it to itself."""
    return any(phrase in message for phrase in _GPU_TAKEN_PHRASES)
