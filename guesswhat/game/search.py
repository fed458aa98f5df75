"""Two ways to play without sampling, for evaluation: greedy decoding and beam search.

- `Greedy` takes the likeliest word of QGen (the question generator), and the Guesser's likeliest object.
- `BeamDecoder` finds each of QGen's questions by beam search. It alone implements *no-repeat decoding*
  (`rules.decoding.no_repeats`), which replaces a repeated question by the likeliest new one.

`Engine.play` in engine.py chooses between the two. An argument called `games` is a tensor of row numbers in
the batch, and the shape [rows, ...] has one row for each of them.
"""

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.vocabulary import PAD
from guesswhat.game.players import QGenQuestioner
from guesswhat.models.beam_search import Search, best_question
from guesswhat.models.qgen import QGen

# The search that replaces a repeated question uses a beam at least this wide. A beam of 1 would retrace the
# repeated question up to its banned `?`, and so could only return the same question with more words.
_MIN_BEAM_FOR_REPLACEMENT = 4


class Greedy:
    """A `Sampler` (see rollout.py) that takes the argmax, both of QGen's logits and of the Guesser's."""

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        if logits.is_cuda:
            return logits.argmax(-1)
        return torch.from_numpy(logits.numpy().argmax(-1))  # ten times as fast as torch's argmax on a CPU

    def guess(self, logits: Tensor) -> Tensor:
        return logits.argmax(-1)


class BeamDecoder(QGenQuestioner):
    """A `Questioner` (see players.py) that asks the best question that beam search finds.

    It records no log-probabilities, so it cannot be used for training. Its questions, also in `self.words`,
    are always in reading order (left to right), even if QGen writes from right to left.
    """

    def __init__(self, qgen: QGen, features: Tensor, rules: GameSettings, search: Search) -> None:
        tokens_per_turn = rules.max_words
        super().__init__(qgen, features, rules.max_questions, tokens_per_turn)
        self.search = search
        self.no_repeats = rules.decoding.no_repeats

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        """Return the tokens [rows, max_words] of the best question in each of `games`.

        `going`, the mask of the dialogues that have not ended, is unused: `games` lists only those.
        """
        self.words[games, turn] = self._best_question(games, self.search)
        if self.no_repeats:
            self._replace_repeats(games, turn)
        return self.words[games, turn]

    def encode(self, facts: Tensor) -> None:
        """Update QGen's memory with the last turn, as the base class does, but skip the ended games.

        `facts` [all games, max_words + 1] holds each game's question followed by its answer. The row of a
        game that has ended is all padding and would change nothing, so leaving it out saves work.
        """
        games = (facts[:, 0] != PAD).nonzero()[:, 0]
        if len(games) == 0:
            return
        new_h, new_c = self.qgen.encode(self.memory_of(games), facts[games], self.features[games])
        h, c = self.memory
        self.memory = (h.index_copy(0, games, new_h), c.index_copy(0, games, new_c))

    def _replace_repeats(self, games: Tensor, turn: int) -> None:
        """Where this turn's question was asked before, search again with the earlier questions banned."""
        earlier = self.words[:, :turn]  # [all games, earlier turns, max_words]
        latest = self.words[games, turn, None]  # [rows, 1, max_words]
        equals_earlier = (earlier[games] == latest).all(2)  # [rows, earlier turns]
        is_repeat = equals_earlier.any(1)  # [rows]
        repeating = games[is_repeat]
        if len(repeating) == 0:
            return
        beam = max(self.search.beam, _MIN_BEAM_FOR_REPLACEMENT)
        # With no length penalty, questions are ranked by their total log-probability, so the likeliest new
        # question wins. A ranking per word could favour the repeated question with a few words added.
        # QGen has already chosen to ask, so this search may not write `<stop>` and end the dialogue.
        search = self.search._replace(beam=beam, length_penalty=0, may_stop=False)
        self.words[repeating, turn] = self._best_question(repeating, search, banned=earlier[repeating])

    def _best_question(self, games: Tensor, search: Search, banned: Tensor | None = None) -> Tensor:
        return best_question(self.qgen, self.memory_of(games), self.features[games], search, banned)
