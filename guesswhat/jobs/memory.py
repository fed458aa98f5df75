"""Estimate how much GPU memory a job takes, from the sizes of its tensors and without importing torch.

A job is one piece of work, such as one RL run. local.py uses these estimates to decide how many jobs share a
GPU, and `guesswhat doctor` reports them. The three models are QGen, which asks, the Oracle, which answers,
and the Guesser. A *captured* RL run replays its steps as a CUDA graph, and shares a process with other such
runs.

The counts are rough, and meant to err on the high side. A test checks that the estimate for an RL run lies
between its peak on a simulated GPU and twice that. What CUDA and cuDNN add is an assumption.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from guesswhat.config.params import Params
from guesswhat.config.settings import PretrainSettings, rl_settings_of, temperatures
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import ON_PICTURES, Job

CUDA_CONTEXT_BYTES = 800_000_000  # bytes that each process takes for its CUDA context and CUDA's libraries
MAX_JOBS_PER_GPU = 4

_BYTES_PER_FLOAT = 4
_ALLOCATOR_OVERHEAD = 1.15  # torch's allocator holds more memory than is in use
VALIDATION_BATCH = 512  # games in a validation batch. It repeats EVALUATION_BATCH, whose module imports torch
_MAX_OBJECTS = 20  # each game's list of objects is padded to this length
_FLOATS_PER_GAME = 256  # beside its image features: the objects' boxes and categories, and so on
_ORACLE_CACHE_ROWS = 8192
_SCORED_BATCHES = 16  # the games that a scoring job is assumed to hold, in validation batches
# These two are VGG-16's, and stand for any network that reads pictures.
_IMAGE_NETWORK_BYTES = 600_000_000
_ACTIVATION_BYTES_PER_PICTURE = 40_000_000


class Counts(NamedTuple):
    """The sizes of a dataset."""

    words: int  # in the vocabulary
    pictures: int  # in the training split
    games: int  # in the validation split
    features: int  # the number of image features of one picture

    @classmethod
    def of(cls, games: Path, features: Path | None) -> Self:
        """Read the sizes from the folder of prepared games, and from the file of image features, if any."""
        summary = read_json(games / "summary.json", "summary")
        splits = summary["splits"]
        all_pictures = sum(split["pictures"] for split in splits.values())
        feature_bytes = features.stat().st_size if features else 0
        return cls(
            words=summary["words"],
            pictures=splits["train"]["pictures"],
            games=splits["valid"]["games"],
            features=feature_bytes // (_BYTES_PER_FLOAT * all_pictures),
        )


def gpu_bytes(job: Job, params: Params, counts: Counts) -> int:
    """Return the bytes of the job's tensors at their peak. Its process takes `CUDA_CONTEXT_BYTES` more."""
    if job.kind == "learn":  # this job trains the planner, whose models are small and stay on the CPU
        return 0
    if job in ON_PICTURES:
        return _IMAGE_NETWORK_BYTES + params.features.batch_size * _ACTIVATION_BYTES_PER_PICTURE

    estimate = _FloatEstimate(params, counts)
    if job.kind == "rl":
        floats = estimate.rl_run(job.method)
    elif job.is_scoring:
        floats = estimate.scoring()
    else:
        floats = estimate.pretraining(params.pretraining(job.kind, job.seed))
    return round(_BYTES_PER_FLOAT * _ALLOCATOR_OVERHEAD * floats)


def total_gpu_bytes(job_bytes: Sequence[int], processes: int, last_is_captured: bool) -> int:
    """Return the memory that jobs of these sizes take of one GPU, while the last of them is starting."""
    total = processes * CUDA_CONTEXT_BYTES + sum(job_bytes)
    if last_is_captured:
        # A captured run first tests its CUDA graph in a short-lived process of its own. That test has few
        # games and no validation, and is counted as half a run.
        total += CUDA_CONTEXT_BYTES + job_bytes[-1] // 2
    return total


def jobs_that_fit(run_bytes: int, free_bytes: int) -> int:
    """Return how many captured runs of this size a GPU is given at once. It is always given at least one."""
    for count in range(MAX_JOBS_PER_GPU, 1, -1):
        runs = [run_bytes for _ in range(count)]
        if total_gpu_bytes(runs, processes=1, last_is_captured=True) <= free_bytes:
            return count
    return 1


class _FloatEstimate:
    """Counts the floats that each kind of job holds at its peak.

    Most of them are activations: for each game and each step of an LSTM, some vectors of the hidden size, and
    sometimes logits over the vocabulary. The small factors below count those vectors.
    """

    def __init__(self, params: Params, counts: Counts) -> None:
        self.params = params
        self.counts = counts
        self.hidden_size = max(params.qgen.hidden_size, params.guesser.hidden_size)
        # An LSTM takes a step for each word of a question, and one for the answer.
        self.steps_per_game = params.game.max_questions * (params.game.max_words + 1)

        # One game has the features of its picture, and optionally those of each object's crop.
        feature_vectors = 1 + _MAX_OBJECTS if params.features.objects else 1
        self.one_game = _FLOATS_PER_GAME + feature_vectors * counts.features

        self.all_weights = sum(self._weights(model) for model in (params.oracle, params.qgen, params.guesser))

        # An *engine* plays batches of games. It keeps two tables with the four LSTM gates of every word, the
        # Oracle's cache of encoded questions, and buffers for the activations of a batch.
        word_tables = 2 * 4 * counts.words * self.hidden_size
        self.engine_tables = word_tables + _ORACLE_CACHE_ROWS * params.oracle.mlp_size
        self.validation_engine = (
            self.engine_tables + VALIDATION_BATCH * self.steps_per_game * 4 * self.hidden_size
        )

        # While a validation batch is played, the Guesser's LSTM and the logits of one word come on top.
        self.validation_play = VALIDATION_BATCH * (self.steps_per_game * 8 * self.hidden_size + counts.words)

    def rl_run(self, method_name: str) -> int:
        """Count an RL run's floats. It holds its games, and an engine each for training and validation."""
        method = self.params.methods[method_name]
        batch_size = rl_settings_of(method, self.params.rl).batch_size
        # Each game of a batch is played `plays` times at each of the method's fixed temperatures.
        rollouts = (len(temperatures(method)) or 1) * method.plays * batch_size
        steps = rollouts * self.steps_per_game

        training_engine = self.engine_tables + steps * (12 * self.hidden_size + self.counts.words)
        backward_pass = steps * (20 * self.hidden_size + 2 * self.counts.words)
        games = (self.counts.pictures + self.counts.games) * self.one_game  # one training game per picture
        permanent = 2 * self.all_weights + games + training_engine + self.validation_engine
        return permanent + max(backward_pass, self.validation_play)  # these two never overlap

    def scoring(self) -> int:
        """Count a scoring job's floats. It is allowed three engines, as it plays in several ways."""
        games = _SCORED_BATCHES * VALIDATION_BATCH * self.one_game
        return 2 * self.all_weights + 3 * self.validation_engine + self.validation_play + games

    def pretraining(self, model: PretrainSettings) -> int:
        """Count a pretraining's floats. Gradients, the optimiser's state and copies multiply the weights."""
        return 6 * self._weights(model) + self.validation_play

    def _weights(self, model: PretrainSettings) -> int:
        """Count one model's weights: its layers over the vocabulary, and then its LSTM and dense layers."""
        width = model.word_size + model.hidden_size
        return self.counts.words * width + model.hidden_size * (10 * width + self.counts.features)
