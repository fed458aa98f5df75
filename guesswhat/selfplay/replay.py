"""Score stored dialogues again, with any weights: a rollout whose actions and answers are given."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from guesswhat.config.settings import GameSettings
from guesswhat.data.games.vocabulary import PAD, STOP
from guesswhat.models.qgen.base import QGen
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.players import Players
from guesswhat.selfplay.rollout import LogProbs, Rollout, rollout


@dataclass
class Replay:
    """A sampler that repeats the given words [games, turns, words] and guesses [games]."""

    words: Tensor
    guesses: Tensor

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        return self.words[games, turn, position]

    def guess(self, logits: Tensor) -> Tensor:
        return self.guesses


def rescore(players: Players, batch: Batch, stored: Rollout, keep_logits: bool = False) -> LogProbs:
    """Return the log-probabilities that these players give to a stored rollout. The Oracle is not asked."""
    _, turns, words = stored.questions.shape

    def answer(questions: Tensor, games: Tensor, turn: int) -> Tensor:
        return stored.answers[games, turn]

    sampler = Replay(stored.words, stored.guesses)
    return rollout(players, batch, GameSettings(turns, words), sampler, answer, keep_logits=keep_logits)[1]


def recorded_rollout(qgen: QGen, batch: Batch, questions: Tensor, answers: Tensor) -> Rollout:
    """Return recorded dialogues as `qgen` would write them, each followed by `<stop>` and a right guess.

    `questions` [games, turns, words] and `answers` [games, turns] are as `Games.dialogues` gives them.
    """
    questions, answers = pad(questions, (0, 0, 0, 1)), pad(answers, (0, 1))
    written = questions.clone()
    written[torch.arange(len(written), device=written.device), (answers != PAD).sum(1), 0] = STOP
    turns = []
    for turn, question in enumerate(written.unbind(1)):
        order = [(turn + later) % qgen.directions for later in range(qgen.directions)]  # the helper last
        turns.append(torch.cat([qgen.reorder(question, direction) for direction in order], 1))
    won = torch.ones_like(batch.targets, dtype=torch.bool)
    return Rollout(torch.stack(turns, 1), questions, answers, batch.targets, won)
