"""The errors that users are meant to read. Commands and stages print them without a traceback."""

# CUDA's error message holds one of these phrases if the GPU is out of memory, or reserved by another process.
_GPU_TAKEN_PHRASES = ("out of memory", "busy or unavailable", "_ALLOC_FAILED")


class GuessWhatError(Exception):
    """Bad input or settings. The message says where, what, and what to do."""


class TooLittleData(GuessWhatError):
    """There are too few games to train an optional player. The pipeline goes on, and the report omits it.

    An example is the planner, a baseline that chooses its questions by information gain instead of by RL.
    """


def is_gpu_taken(message: str) -> bool:
    """Return whether CUDA's error says that the GPU is full, or that another process has it to itself."""
    return any(phrase in message for phrase in _GPU_TAKEN_PHRASES)
