"""How much of a GPU's memory a job takes, worked out from the sizes of its tensors.

A test holds this against the peak on a simulated GPU. What CUDA and cuDNN add is an assumption.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from guesswhat.config.params import Params
from guesswhat.config.settings import PretrainSettings, settings_of, temperatures
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import ON_PICTURES, Job

CONTEXT = 800_000_000  # bytes for each process: CUDA's context, and its libraries
JOBS_A_GPU = 4  # at most
_SLACK = 1.15  # torch's allocator holds more than is in use
_VALIDATED = 512  # games at a time: EVALUATION_BATCH, whose module imports torch
_OBJECTS = 20  # that a game is padded to
_BACKBONE = 600_000_000, 40_000_000  # bytes of VGG-16's weights, and of its activations for a picture


class Counts(NamedTuple):
    words: int
    pictures: int  # of training
    games: int  # of validation
    features: int

    @classmethod
    def of(cls, games: Path, features: Path | None) -> Self:
        summary = read_json(games / "summary.json", "summary")
        splits, size = summary["splits"], features.stat().st_size if features else 0
        width = size // (4 * sum(split["pictures"] for split in splits.values()))
        return cls(summary["words"], splits["train"]["pictures"], splits["valid"]["games"], width)


def gpu_bytes(job: Job, params: Params, counts: Counts) -> int:
    """Return the bytes of the job's tensors at their peak. Its process takes CONTEXT more."""
    if job.kind == "learn":  # its models are small, and stay on the CPU
        return 0
    if job in ON_PICTURES:
        return _BACKBONE[0] + params.features.batch_size * _BACKBONE[1]
    rules, size = params.game, max(params.qgen.hidden_size, params.guesser.hidden_size)
    steps = rules.max_questions * (rules.max_words + 1)  # of an LSTM, in one game
    a_game = 256 + counts.features * (1 + _OBJECTS * params.features.objects)

    def weights(model: PretrainSettings) -> int:
        width = model.word_size + model.hidden_size
        return counts.words * width + model.hidden_size * (10 * width + counts.features)

    every = sum(map(weights, (params.oracle, params.qgen, params.guesser)))
    # An engine keeps two tapes and their tables, and the Oracle's cache. Play adds the Guesser's LSTM.
    tables = 8 * counts.words * size + 8192 * params.oracle.mlp_size
    engine, playing = tables + _VALIDATED * steps * 4 * size, _VALIDATED * (steps * 8 * size + counts.words)
    if job.kind == "rl":
        method = params.methods[job.method]
        plays = (len(temperatures(method)) or 1) * method.plays * settings_of(method, params.rl).batch_size
        learner = tables + plays * steps * (12 * size + counts.words)
        backward = plays * steps * (20 * size + 2 * counts.words)
        games = (counts.pictures + counts.games) * a_game
        numbers = 2 * every + games + learner + engine + max(backward, playing)
    elif job.is_scoring:
        numbers = 2 * every + 3 * engine + playing + 16 * _VALIDATED * a_game
    else:
        model = params.pretraining(job.kind, job.seed)
        numbers = 6 * weights(model) + playing
    return round(4 * _SLACK * numbers)


def card_bytes(jobs: Sequence[int], processes: int, is_captured: bool) -> int:
    """Return what jobs of these sizes take of one card, while the last of them starts.

    If that one `is_captured`, its trial briefly takes a process of its own, with no validation and few games.
    """
    return processes * CONTEXT + sum(jobs) + is_captured * (CONTEXT + jobs[-1] // 2)


def jobs_that_fit(run: int, free: int) -> int:
    """Captured runs share one process."""
    return 1 + sum(card_bytes([run] * count, 1, True) <= free for count in range(2, JOBS_A_GPU + 1))
