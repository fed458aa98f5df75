"""Score stored dialogues again, with any weights: a rollout whose actions and answers are given."""

from dataclasses import dataclass

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import STOP, YES
from guesswhat.game.batch import Batch
from guesswhat.game.engine import Decoder
from guesswhat.game.players import Players
from guesswhat.game.rollout import LogProbs, Rollout, Sampler, rollout


@dataclass
class Replay:
    """A sampler that repeats the given words [games, turns, words] and guesses [games]."""

    words: Tensor
    guesses: Tensor

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        return self.words[games, turn, position]

    def guess(self, logits: Tensor) -> Tensor:
        return self.guesses


@dataclass
class _GivenAnswers:
    answers: Tensor

    def begin(self, objects: Objects, targets: Tensor) -> None:
        pass

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        return (self.answers[games, turn, None] == torch.arange(YES, STOP, device=games.device)).float()


def rescore(players: Players, batch: Batch, stored: Rollout, keep_logits: bool = False) -> LogProbs:
    """Return the log-probabilities that these players give to a stored rollout. The Oracle is not asked."""
    rules, sampler = GameSettings(*stored.questions.shape[1:]), Replay(stored.words, stored.guesses)
    decoder = Decoder(players.qgen, batch.features, rules, sampler, keep_logits)
    _, guesses = rollout(decoder, _GivenAnswers(stored.answers), players.guesser, batch, rules, sampler)
    words, entropies, logits = decoder.score()
    return LogProbs(words, guesses, entropies, logits)


@dataclass
class Scripted:
    """A sampler that does the work of `sampler`, and then follows the script.

    An untrained QGen runs on to the longest question. This makes its time that of a trained one.
    """

    sampler: Sampler
    script: Replay

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        self.sampler.word(logits, games, turn, position)
        return self.script.words[:, turn, position % self.script.words.shape[2]].index_select(0, games)

    def guess(self, logits: Tensor) -> Tensor:
        self.sampler.guess(logits)
        return self.script.guesses
