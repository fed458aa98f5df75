"""How QGen writes outside training: greedily or by beam search, with or without repeats."""

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.vocabulary import PAD
from guesswhat.game.players import QGenQuestioner
from guesswhat.models.beam_search import Search, best_question
from guesswhat.models.qgen import QGen

_BEAM_FOR_NEW_QUESTION = 4  # a beam of 1 would only add a word to the repeated question


class Greedy:
    """The sampler that takes the likeliest action."""

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        # On a CPU, numpy's is ten times as fast as torch's.
        return logits.argmax(-1) if logits.is_cuda else torch.from_numpy(logits.numpy().argmax(-1))

    def guess(self, logits: Tensor) -> Tensor:
        return logits.argmax(-1)


class BeamDecoder(QGenQuestioner):
    """Asks what beam search finds. It records no log-probability, so nothing can learn from it."""

    def __init__(self, qgen: QGen, features: Tensor, rules: GameSettings, search: Search) -> None:
        super().__init__(qgen, features, rules.max_questions, rules.max_words)  # `words` are in reading order
        self.search, self.no_repeats = search, rules.decoding.no_repeats

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        asked, new = self.words[:, :turn], self.words[:, turn]

        def best(games: Tensor, search: Search, banned: Tensor | None = None) -> Tensor:
            return best_question(self.qgen, self.memory_of(games), self.features[games], search, banned)

        new[games] = best(games, self.search)
        if self.no_repeats and len(again := games[(asked[games] == new[games, None]).all(2).any(1)]):
            beam = max(self.search.beam, _BEAM_FOR_NEW_QUESTION)
            new[again] = best(
                again, self.search._replace(beam=beam, length_penalty=0, may_stop=False), asked[again]
            )
        return new[games]

    def encode(self, facts: Tensor) -> None:
        if len(games := (facts[:, 0] != PAD).nonzero()[:, 0]):  # the others have ended
            h, c = self.qgen.encode(self.memory_of(games), facts[games], self.features[games])
            self.memory = self.memory[0].index_copy(0, games, h), self.memory[1].index_copy(0, games, c)
