"""Choose between the fast engine and the plain one.

The fast engine reads QGen's weights and repeats its arithmetic, so it would miss an edit to the model. It is
therefore chosen only after it has given the plain rollout's values and gradients on a small scripted game.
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
from guesswhat.game.rollout import LogProbs
from guesswhat.models.beam_search import Search
from guesswhat.models.seq2seq import Seq2SeqQGen

log = logging.getLogger(__name__)

_TOLERANCE = 1e-3  # a share of each vector's length; rounding stays far below it


def new_engine(
    players: Players,
    rules: GameSettings,
    games: int = EVALUATION_BATCH,
    search: Search | None = None,
    rl: RLSettings | None = None,
) -> Engine:
    """Return the fastest engine that can serve these players. In training, `rl` has a say."""
    is_papers_qgen = isinstance(players.qgen, Seq2SeqQGen) and players.qgen.directions == 1
    # A plug-in may change its QGen in a way that a few scripted words do not bring out.
    if is_papers_qgen and not players.qgen.settings.plugins and not (rl and rl.backend == "plain"):
        if not (difference := _difference(players)):
            return FastEngine(players, rules, games, search, fixed=bool(rl and rl.cuda_graph is True))
        log.warning("Playing with the plain engine, which is slower, because the fast one %s", difference)
    return Engine(players, rules, games, search)


@torch.enable_grad()
def _difference(players: Players) -> str | None:
    """Say how the fast engine differs from the plain one for these players, if it does."""
    players = copy.deepcopy(players).to(torch.device("cpu"))
    oracle, (batch, script) = players.oracle, _scripted_games(players)
    try:
        played, fast = FastEngine(players, GameSettings(*script.words.shape[1:]), 2).rollout(batch, script)
        fast_values = _values_and_gradient(players, fast)
        inputs = played.questions[:, 0], batch.objects.boxes[:, 0], batch.objects.categories[:, 0]
        is_the_oracle = (
            bool(oracle.settings.plugins)
            or _is_close(  # a plug-in is called as it is
                oracle.answer(oracle.encode_question(inputs[0]), oracle.encode_target(*inputs[1:])),
                oracle(*inputs),
            )
        )
    except Exception as error:  # an edited model can break it in any way; the plain engine still serves
        return f"fails on these models ({type(error).__name__}: {error})"
    plain_values = _values_and_gradient(players, rescore(players, batch, played))
    if not all(map(_is_close, fast_values, plain_values)):
        return "does not compute what this QGen's own methods do"
    return None if is_the_oracle else "does not compute what this Oracle does"


def _scripted_games(players: Players) -> tuple[Batch, Replay]:
    sizes = players.qgen.sizes
    a, b = sizes.words - 1, MARK + 1
    words = torch.tensor([[[a, b, MARK], [b, MARK, PAD]], [[b, a, a], [STOP, PAD, PAD]]])
    features = torch.arange(2 * sizes.features).sin().view(2, sizes.features).to(players.qgen.output.weight)
    boxes = (
        torch.linspace(-1, 1, 4 * players.oracle.sizes.box).view(2, 2, -1).to(players.oracle.embedding.weight)
    )
    objects = Objects(boxes, torch.zeros(2, 2, dtype=torch.long), torch.ones(2, 2, dtype=torch.bool))
    targets = torch.arange(2)
    return Batch(features, objects, targets, targets), Replay(words, targets)


def _values_and_gradient(players: Players, log_probs: LogProbs) -> tuple[Tensor, Tensor]:
    weights = [each for each in players.qgen.parameters() if each.requires_grad]
    parts = torch.autograd.grad(log_probs.words.sum(), weights, materialize_grads=True) if weights else ()
    return log_probs.words, torch.cat([torch.zeros(1), *(part.flatten() for part in parts)])


def _is_close(ours: Tensor, expected: Tensor) -> bool:
    return bool((ours - expected).detach().norm() <= _TOLERANCE * expected.detach().norm())
