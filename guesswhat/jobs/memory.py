"""Estimate how much GPU memory a job takes, from the sizes of its tensors and without importing torch.

A job is one piece of work, such as one RL run. local.py uses these estimates to decide how many jobs share a
GPU, and `guesswhat doctor` reports them. The three models are QGen, which asks, the Oracle, which answers,
and the Guesser, which picks an object. A *captured* RL run replays its steps as a CUDA graph, and shares a
process with other captured runs.

The estimates are rough, and meant to err on the high side. A test checks that the estimate for an RL run lies
between its peak on a simulated GPU and twice that peak. What CUDA and cuDNN add is assumed, not measured.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from guesswhat.config.params import Params
from guesswhat.config.settings import PretrainSettings, rl_settings_of, temperatures
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import Job

CUDA_CONTEXT_BYTES = 800_000_000  # what each process takes for its CUDA context and CUDA's libraries
MAX_JOBS_PER_GPU = 4  # however small the jobs are, unless the user sets a limit with `--jobs`
# The games in a validation batch. This is a copy of EVALUATION_BATCH in game/engine.py, which imports torch.
VALIDATION_BATCH = 512

_BYTES_PER_FLOAT = 4
_ALLOCATOR_FACTOR = 1.15  # torch's caching allocator reserves about this many bytes for each byte in use
_MAX_OBJECTS = 20  # the most objects that a game is assumed to have
_NON_IMAGE_FLOATS_PER_GAME = 256  # the objects' boxes and categories, and so on
_ORACLE_CACHE_ROWS = 8192  # encoded questions in the Oracle's cache; about SLOTS of game/fast/engine.py
_GAMES_HELD_IN_SCORING = 16 * VALIDATION_BATCH  # the games that a scoring job is assumed to keep on the GPU
# The next two sizes are VGG-16's. They are used for whichever network reads the pictures.
_IMAGE_NETWORK_WEIGHT_BYTES = 600_000_000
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
        # The file has a vector of floats for each picture, so its size gives the length of a vector.
        feature_bytes = features.stat().st_size if features else 0
        return cls(
            words=summary["words"],
            pictures=splits["train"]["pictures"],
            games=splits["valid"]["games"],
            features=feature_bytes // (_BYTES_PER_FLOAT * all_pictures),
        )


def gpu_bytes(job: Job, params: Params, counts: Counts) -> int:
    """Return the bytes of the job's tensors at their peak. Its process takes `CUDA_CONTEXT_BYTES` more."""
    if job.script in ("learn", "dialogues"):  # the planner and other questioners stay on the CPU
        return 0
    if job.is_on_pictures:  # these jobs run the image network or the object detector
        return _IMAGE_NETWORK_WEIGHT_BYTES + params.features.batch_size * _ACTIVATION_BYTES_PER_PICTURE

    estimate = _FloatEstimate(params, counts)
    if job.kind == "rl":
        floats = estimate.rl_run(job.method)
    elif job.is_scoring:
        floats = estimate.scoring()
    elif job.kind == "start":
        floats = estimate.pretraining(params.qgen)
    else:
        floats = estimate.pretraining(params.pretraining(job.kind, job.seed))
    return round(_BYTES_PER_FLOAT * _ALLOCATOR_FACTOR * floats)


def total_gpu_bytes(job_bytes: Sequence[int], processes: int, last_is_captured: bool) -> int:
    """Return the bytes that these jobs take of one GPU, while the last job of `job_bytes` is starting.

    `job_bytes` has the `gpu_bytes` of each job, and `processes` is the number of processes that they run in.
    """
    total = processes * CUDA_CONTEXT_BYTES + sum(job_bytes)
    if last_is_captured:
        # A captured run first tests its CUDA graph in a short-lived process of its own. That test has few
        # games and no validation, and is counted as half a run.
        total += CUDA_CONTEXT_BYTES + job_bytes[-1] // 2
    return total


def jobs_that_fit(run_bytes: int, free_bytes: int) -> int:
    """Return how many captured RL runs of this size fit a GPU at once. Return 1 even if none fits."""
    for count in range(MAX_JOBS_PER_GPU, 1, -1):
        runs = [run_bytes for _ in range(count)]
        if total_gpu_bytes(runs, processes=1, last_is_captured=True) <= free_bytes:
            return count
    return 1


class _FloatEstimate:
    """Counts the floats that each kind of job holds at its peak. Every size here is a number of floats.

    Most of them are activations: for each game and each step of an LSTM, some vectors of the hidden size, and
    sometimes logits over the vocabulary. An *engine* (game/fast/) is the object that plays batches of games.
    It preallocates buffers for the activations of QGen's two LSTMs, the encoder and the decoder.
    """

    def __init__(self, params: Params, counts: Counts) -> None:
        self.params = params
        self.counts = counts
        self.hidden_size = max(params.qgen.hidden_size, params.guesser.hidden_size)
        # An LSTM takes a step for each word of a question, and one for the answer.
        self.steps_per_game = params.game.max_questions * (params.game.max_words + 1)

        # One game has the features of its picture, and optionally those of each object's crop.
        feature_vectors = 1 + _MAX_OBJECTS if params.features.objects else 1
        self.one_game = _NON_IMAGE_FLOATS_PER_GAME + feature_vectors * counts.features

        self.all_weights = sum(self._weights(model) for model in (params.oracle, params.qgen, params.guesser))

        # Every engine caches each word's input to the 4 gates of the 2 LSTMs, and the Oracle's encodings.
        word_caches = 2 * 4 * counts.words * self.hidden_size
        self.engine_caches = word_caches + _ORACLE_CACHE_ROWS * params.oracle.mlp_size

        # An engine that only plays keeps 4 vectors for each step: h and c of both LSTMs.
        validation_steps = VALIDATION_BATCH * self.steps_per_game
        self.validation_engine = self.engine_caches + validation_steps * 4 * self.hidden_size

        # While a validation batch is played, the Guesser's LSTM adds about 8 vectors for each step, and QGen
        # adds the logits of one word for each game.
        self.validation_play = validation_steps * 8 * self.hidden_size + VALIDATION_BATCH * counts.words

    def rl_run(self, method_name: str) -> int:
        """Count an RL run's floats. It holds its games, and an engine each for training and validation."""
        method = self.params.methods[method_name]
        batch_size = rl_settings_of(method, self.params.rl).batch_size
        # Each game of a batch is played `method.plays` times at each of the method's temperatures. A schedule
        # of the user's own lists no temperatures, and is counted as having one.
        dialogues = (len(temperatures(method)) or 1) * method.plays * batch_size
        steps = dialogues * self.steps_per_game

        # For each step, training keeps 12 vectors (h, c and 4 gates of both LSTMs) and the words' softmax.
        training_engine = self.engine_caches + steps * (12 * self.hidden_size + self.counts.words)
        # A rough allowance for the gradients of those activations, and for temporary tensors.
        backward_pass = steps * (20 * self.hidden_size + 2 * self.counts.words)
        # The run holds one training game for each training picture, and all the validation games.
        games = (self.counts.pictures + self.counts.games) * self.one_game
        weights_and_gradients = 2 * self.all_weights
        permanent = weights_and_gradients + games + training_engine + self.validation_engine
        # The backward pass and the validation never run at the same time, so only the larger counts.
        return permanent + max(backward_pass, self.validation_play)

    def scoring(self) -> int:
        """Count a scoring job's floats.

        The job plays under several conditions, such as with a second Oracle. So this allows for a second set
        of weights, and for three engines.
        """
        games = _GAMES_HELD_IN_SCORING * self.one_game
        return 2 * self.all_weights + 3 * self.validation_engine + self.validation_play + games

    def pretraining(self, model: PretrainSettings) -> int:
        """Count a pretraining's floats.

        The weights count 6 times: themselves, their gradients, Adam's two moments, and two spare copies. The
        activations are taken to be as large as those of playing a validation batch.
        """
        return 6 * self._weights(model) + self.validation_play

    def _weights(self, model: PretrainSettings) -> int:
        """Count one model's weights, as if it were QGen, which has the most layers."""
        width = model.word_size + model.hidden_size
        embedding_and_output = self.counts.words * width
        # An LSTM has 4 * hidden_size * width weights. The factor 10 covers two LSTMs and some dense layers.
        lstms_and_dense = 10 * model.hidden_size * width
        image_projection = model.hidden_size * self.counts.features
        return embedding_and_output + lstms_and_dense + image_projection
