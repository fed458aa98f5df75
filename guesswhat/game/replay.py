"""Play games whose words are given in advance, to find the probabilities that some models give to them.

Both functions here run the ordinary game loop of rollout.py, with a sampler that repeats the stored words and
an Oracle that repeats the stored answers.

- `rescore` calls the models' own methods. Training's KL penalty uses it to compare QGen (the question
  generator) with the pretrained QGen, and fast/choice.py uses it to check the fast engine.
- `rescore_words` uses an engine, which may be the fast one, and leaves the Guesser out. A learner such as PPO
  uses it for each further pass over a batch.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import NA, YES
from guesswhat.game.batch import Batch
from guesswhat.game.engine import Decoder, Engine, log_probs_of
from guesswhat.game.players import Players
from guesswhat.game.rollout import Dialogues, LogProbs, Rollout, Sampler, WordScores, rollout


def rescore(players: Players, batch: Batch, stored: Rollout, keep_logits: bool = False) -> LogProbs:
    """Return the log-probabilities that these players give to the words and guesses of a stored rollout."""
    _, max_questions, max_words = stored.questions.shape
    rules = GameSettings(max_questions=max_questions, max_words=max_words)
    sampler = Replay(stored.words, stored.guesses)
    decoder = Decoder(players.qgen, batch.features, rules, sampler, keep_logits)
    oracle = _StoredAnswers(stored.answers)
    _, guess_log_probs = rollout(decoder, oracle, players.guesser, batch, rules=rules, sampler=sampler)
    return log_probs_of(decoder, guess_log_probs)


def rescore_words(engine: Engine, batch: Batch, stored: Rollout, keep_logits: bool = False) -> WordScores:
    """Return the log-probabilities that the engine's QGen now gives to the words of a stored rollout."""
    sampler = Replay(stored.words, stored.guesses)
    with engine.running():
        decoder = engine.decoder(batch.features, sampler, learn=True, keep_logits=keep_logits)
        Dialogues(decoder, engine.rules).finish(_StoredAnswers(stored.answers))
    return decoder.score()


@dataclass
class Replay:
    """A `Sampler` that ignores the logits, and repeats the given words and guesses."""

    words: Tensor  # [games, turns, words]
    guesses: Tensor  # [games]

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        return self.words[games, turn, position]

    def guess(self, logits: Tensor) -> Tensor:
        return self.guesses


@dataclass
class TimingSampler:
    """A `Sampler` for benchmarks: it calls `sampler` only for its cost, and returns the actions of `script`.

    An untrained QGen writes questions of the greatest length allowed, so timing it would be misleading.
    With a script of realistic questions, an untrained QGen takes as long as a trained one.
    """

    sampler: Sampler
    script: Replay

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        self.sampler.word(logits, games, turn, position)
        # A bidirectional QGen's second direction has the positions from max_words on. The modulo gives that
        # direction the same scripted words as the first.
        max_words = self.script.words.shape[2]
        return self.script.words[:, turn, position % max_words].index_select(0, games)

    def guess(self, logits: Tensor) -> Tensor:
        self.sampler.guess(logits)
        return self.script.guesses


@dataclass
class _StoredAnswers:
    """An `Answerer` in place of the Oracle. Its logits are 1 for the stored answer and 0 for the others."""

    answers: Tensor  # [games, turns], as tokens

    def begin(self, objects: Objects, targets: Tensor) -> None:
        pass

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        answer_tokens = torch.arange(YES, NA + 1, device=games.device)  # Yes, No and N/A
        return (self.answers[games, turn, None] == answer_tokens).float()
