"""How QGen, the question generator, writes outside training: greedily, or by beam search.

`Engine.play` and the exported agent use these. With *no-repeat decoding* (`rules.decoding.no_repeats`), a
question that the dialogue already holds is replaced by the best new one. An argument called `games` is a
tensor of row numbers in the batch.
"""

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.vocabulary import PAD
from guesswhat.game.players import QGenQuestioner
from guesswhat.models.beam_search import Search, best_question
from guesswhat.models.qgen import QGen

_BEAM_FOR_NEW_QUESTION = 4  # at least; a beam of 1 would only add a word to the repeated question


class Greedy:
    """The sampler that takes the likeliest word and the likeliest object."""

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        if logits.is_cuda:
            return logits.argmax(-1)
        return torch.from_numpy(logits.numpy().argmax(-1))  # ten times as fast as torch's argmax on a CPU

    def guess(self, logits: Tensor) -> Tensor:
        return logits.argmax(-1)


class BeamDecoder(QGenQuestioner):
    """A questioner that asks what beam search finds.

    It records no log-probabilities, so it cannot be used for training. Its `words` are in reading order.
    """

    def __init__(self, qgen: QGen, features: Tensor, rules: GameSettings, search: Search) -> None:
        super().__init__(qgen, features, turns=rules.max_questions, words=rules.max_words)
        self.search = search
        self.no_repeats = rules.decoding.no_repeats

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        """Return the best question for each of `games` [rows, words]."""
        self.words[games, turn] = self._best_question(games, self.search)
        if self.no_repeats:
            self._replace_repeats(games, turn)
        return self.words[games, turn]

    def encode(self, facts: Tensor) -> None:
        """Read the last question and answer [all games, words + 1] of each game that has not ended."""
        games = (facts[:, 0] != PAD).nonzero()[:, 0]
        if len(games) == 0:
            return
        new_h, new_c = self.qgen.encode(self.memory_of(games), facts[games], self.features[games])
        h, c = self.memory
        self.memory = (h.index_copy(0, games, new_h), c.index_copy(0, games, new_c))

    def _replace_repeats(self, games: Tensor, turn: int) -> None:
        """Where this turn's question was asked before, search again with the earlier questions banned."""
        earlier = self.words[:, :turn]  # [all games, earlier turns, words]
        is_repeat = (earlier[games] == self.words[games, turn, None]).all(2).any(1)
        repeating = games[is_repeat]
        if len(repeating) == 0:
            return
        beam = max(self.search.beam, _BEAM_FOR_NEW_QUESTION)
        # QGen chose to ask, so the second search may not end the dialogue instead.
        search = self.search._replace(beam=beam, length_penalty=0, may_stop=False)
        self.words[repeating, turn] = self._best_question(repeating, search, banned=earlier[repeating])

    def _best_question(self, games: Tensor, search: Search, banned: Tensor | None = None) -> Tensor:
        return best_question(self.qgen, self.memory_of(games), self.features[games], search, banned)
