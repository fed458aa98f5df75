"""Choose between the fast engine and the plain one. Training and evaluation call `new_engine`.

An *engine* plays batches of games. The plain engine calls the models' own methods. The fast engine reads the
weights of QGen (the question generator) and reimplements QGen's arithmetic, so it would silently ignore an
edit to the model's code. The fast engine is therefore chosen only after it has matched the plain engine's
log-probabilities and gradients on two small test games.
"""

import copy
import logging

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings, RLSettings
from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import MARK, PAD, STOP
from guesswhat.game.batch import Batch
from guesswhat.game.engine import EVALUATION_BATCH, Engine
from guesswhat.game.fast.engine import FastEngine
from guesswhat.game.players import Players
from guesswhat.game.replay import Replay, rescore
from guesswhat.models.beam_search import Search
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen import QGen
from guesswhat.models.seq2seq import Seq2SeqQGen

log = logging.getLogger(__name__)

_TOLERANCE = 1e-3  # the largest relative error that counts as a match; rounding errors are far smaller
_GAMES = 2  # the number of test games
_OBJECTS = 2  # the number of objects in each test game


def new_engine(
    players: Players,
    rules: GameSettings,
    batch_size: int = EVALUATION_BATCH,
    search: Search | None = None,
    rl: RLSettings | None = None,
) -> Engine:
    """Return the fastest engine that is correct for these players.

    `batch_size` is the most games to play at once. `search` sets the beam search of evaluation. Training
    passes `rl`, which can ask for the plain engine, or for the fixed shapes that a CUDA graph needs.
    """
    wants_plain = rl is not None and rl.backend == "plain"
    if wants_plain or not _suits_fast_engine(players.qgen):
        return Engine(players, rules, batch_size, search)

    difference = _difference_from_plain(players)
    if difference:
        log.warning("Playing with the plain engine, which is slower, because the fast one %s", difference)
        return Engine(players, rules, batch_size, search)

    # `cuda_graph: true` forces fixed shapes on any device. Under "auto", FastEngine uses them only on a GPU.
    fixed_shapes = rl is not None and rl.cuda_graph is True
    return FastEngine(players, rules, batch_size, search, fixed_shapes=fixed_shapes)


def _suits_fast_engine(qgen: QGen) -> bool:
    """Return whether this is the paper's QGen, writing in one direction.

    A user's subclass (a plug-in) is always refused, since it may differ in ways that the test games miss.
    """
    return isinstance(qgen, Seq2SeqQGen) and qgen.directions == 1 and not qgen.settings.plugins


@torch.enable_grad()
def _difference_from_plain(players: Players) -> str | None:
    """Return how the fast engine differs from the plain one on the test games, or None if they agree.

    The text completes the warning "... because the fast one". The check runs on copies of the models and
    draws no random numbers, so it cannot affect a run's results.
    """
    players = copy.deepcopy(players).to(torch.device("cpu"))
    batch, script = _scripted_games(players)
    _, max_questions, max_words = script.words.shape
    rules = GameSettings(max_questions=max_questions, max_words=max_words)
    try:
        played, fast = FastEngine(players, rules, batch_size=_GAMES).rollout(batch, script)
        fast_gradient = _gradient(players.qgen, fast.words)
        oracle_agrees = _oracle_agrees(players.oracle, played.questions[:, 0], batch.objects)
    except Exception as error:  # an edited model can break the fast engine in any way
        return f"fails on these models ({type(error).__name__}: {error})"

    plain = rescore(players, batch, played)
    plain_gradient = _gradient(players.qgen, plain.words)
    if not (_is_close(fast.words, plain.words) and _is_close(fast_gradient, plain_gradient)):
        return "does not compute what this QGen's own methods do"
    if not oracle_agrees:
        return "does not compute what this Oracle does"
    return None


def _scripted_games(players: Players) -> tuple[Batch, Replay]:
    """Return the two test games, and a sampler that dictates their words and guesses."""
    sizes = players.qgen.sizes
    first_word = MARK + 1  # MARK is `?`, and the ordinary words follow it in the vocabulary
    last_word = sizes.words - 1
    # [games, turns, words]. The questions end in each possible way: at `?`, at the limit of three words,
    # and with `<stop>`.
    words = torch.tensor(
        [
            [[last_word, first_word, MARK], [first_word, MARK, PAD]],
            [[first_word, last_word, last_word], [STOP, PAD, PAD]],
        ]
    )
    # `sin` and `linspace` give varied inputs without drawing random numbers. The values do not matter.
    features = torch.arange(_GAMES * sizes.features).sin().view(_GAMES, sizes.features)
    boxes = torch.linspace(-1, 1, _GAMES * _OBJECTS * players.oracle.sizes.box).view(_GAMES, _OBJECTS, -1)
    objects = Objects(
        boxes=boxes.to(players.oracle.embedding.weight.dtype),
        categories=torch.zeros(_GAMES, _OBJECTS, dtype=torch.long),
        present=torch.ones(_GAMES, _OBJECTS, dtype=torch.bool),
    )
    targets = torch.tensor([0, 1])
    features = features.to(players.qgen.output.weight.dtype)
    batch = Batch(features, objects, targets, noise_seeds=torch.arange(_GAMES))
    return batch, Replay(words, guesses=targets)


def _gradient(qgen: QGen, log_probs: Tensor) -> Tensor:
    """Return the gradient of the sum of `log_probs` for all of QGen's trainable weights, as one vector."""
    weights = [weight for weight in qgen.parameters() if weight.requires_grad]
    if not weights:  # QGen is frozen
        return torch.zeros(0)
    gradients = torch.autograd.grad(log_probs.sum(), weights, materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in gradients])


def _oracle_agrees(oracle: Oracle, questions: Tensor, objects: Objects) -> bool:
    """Return whether the Oracle's `forward` equals the three steps that the fast engine calls instead."""
    if oracle.settings.plugins:  # for a user's own Oracle, the fast engine simply calls `forward`
        return True
    boxes = objects.boxes[:, 0]
    categories = objects.categories[:, 0]
    in_steps = oracle.answer(oracle.encode_question(questions), oracle.encode_target(boxes, categories))
    return _is_close(in_steps, oracle(questions, boxes, categories))


def _is_close(actual: Tensor, expected: Tensor) -> bool:
    return bool((actual - expected).detach().norm() <= _TOLERANCE * expected.detach().norm())
