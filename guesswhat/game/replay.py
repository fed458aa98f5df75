"""Play games whose words are given in advance, to find the probabilities that some models give to them.

`rescore` runs the ordinary game loop of rollout.py, with a sampler that repeats the stored words and an
Oracle that repeats the stored answers. Training uses it to compare QGen (the question generator) with its
supervised start, and fast/choice.py to check the fast engine. `Scripted` serves timings.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import NA, YES
from guesswhat.game.batch import Batch
from guesswhat.game.engine import Decoder
from guesswhat.game.players import Players
from guesswhat.game.rollout import LogProbs, Rollout, Sampler, rollout


def rescore(players: Players, batch: Batch, stored: Rollout, keep_logits: bool = False) -> LogProbs:
    """Return the log-probabilities that these players give to a stored rollout. The Oracle is not asked."""
    _, turns, words = stored.questions.shape
    rules = GameSettings(max_questions=turns, max_words=words)
    sampler = Replay(stored.words, stored.guesses)
    decoder = Decoder(players.qgen, batch.features, rules, sampler, keep_logits)
    oracle = _StoredAnswers(stored.answers)
    _, guess_log_probs = rollout(decoder, oracle, players.guesser, batch, rules=rules, sampler=sampler)
    word_log_probs, entropies, logits = decoder.score()
    return LogProbs(word_log_probs, guess_log_probs, entropies, logits)


@dataclass
class Replay:
    """A sampler that ignores the logits, and repeats the given words and guesses."""

    words: Tensor  # [games, turns, words]
    guesses: Tensor  # [games]

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        return self.words[games, turn, position]

    def guess(self, logits: Tensor) -> Tensor:
        return self.guesses


@dataclass
class Scripted:
    """A sampler for timings: it does the work of `sampler`, discards the result, and follows `script`.

    An untrained QGen writes questions of the greatest length allowed. With a script of realistic questions,
    it takes as long as a trained QGen.
    """

    sampler: Sampler
    script: Replay

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        self.sampler.word(logits, games, turn, position)
        # A bidirectional QGen's second direction has the positions from max_words on. It gets the same words.
        max_words = self.script.words.shape[2]
        return self.script.words[:, turn, position % max_words].index_select(0, games)

    def guess(self, logits: Tensor) -> Tensor:
        self.sampler.guess(logits)
        return self.script.guesses


@dataclass
class _StoredAnswers:
    """Stands in for the Oracle, with logits that are 1 for the stored answer and 0 for the other two."""

    answers: Tensor  # [games, turns], as tokens

    def begin(self, objects: Objects, targets: Tensor) -> None:
        pass

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        answer_tokens = torch.arange(YES, NA + 1, device=games.device)  # Yes, No and N/A
        return (self.answers[games, turn, None] == answer_tokens).float()
