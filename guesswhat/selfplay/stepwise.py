"""Any kind of QGen at play, a word at a time under autograd. `Asker` is the fast form for the paper's."""

import torch
from torch import Tensor

from guesswhat.data.games import trim
from guesswhat.data.vocabulary import MARK, PAD, START
from guesswhat.models.questioner import NEVER, Questioner, State
from guesswhat.models.search import Search, best_question
from guesswhat.selfplay.batch import Chooser
from guesswhat.settings import GameSettings

_SECOND_THOUGHTS = 4  # the beam that looks for a new question. One of 1 would only add a word to the old one


class StepwiseAsker:
    """With two ways, both draw words, and they take turns to have their question asked.

    The rule depends neither on the weights nor on the words, so the log-probabilities of the drawn words
    hold the whole gradient. The way that only helps stops drawing when no more of its words can be read.
    """

    def __init__(self, qgen: Questioner, rules: GameSettings) -> None:
        self.qgen, self.rules = qgen, rules

    def begin(self, features: Tensor, learn: bool) -> None:
        self.features, self.learn, self.turn = features, learn, 0
        blank = features.new_zeros(len(features), self.qgen.settings.hidden_size)
        self.memory: State = blank, blank
        self.places: list[Tensor] = []  # of the drawn words, in [games, turns, words] flattened
        self.log_probs: list[Tensor] = []
        self.entropies: list[Tensor] = []
        self.listen(torch.full((len(features), 1), START, device=features.device))

    def listen(self, facts: Tensor) -> None:
        with torch.set_grad_enabled(self.learn):
            for word in trim(facts).T:
                h, c = self.qgen.hear(self.memory, word, self.features)
                spoken = (word != PAD)[:, None]
                self.memory = h.where(spoken, self.memory[0]), c.where(spoken, self.memory[1])

    def ask(self, games: Tensor, chooser: Chooser) -> tuple[Tensor, Tensor]:
        """Return the words [all games, words] of the way that asks: as drawn, and in reading order."""
        way = self.turn % len(self.qgen.backward)
        words = games.new_full((len(self.features), self.rules.max_words), PAD)
        with torch.set_grad_enabled(self.learn):
            (self._write_alone if len(self.qgen.backward) == 1 else self._write_helped)(
                words, games, way, chooser
            )
        self.turn += 1
        return words, self.qgen.turned(words, way)

    def _open(self, games: Tensor, way: int) -> State:
        return self.qgen.open((self.memory[0][games], self.memory[1][games]), self.features[games], way)

    def _write_alone(self, words: Tensor, games: Tensor, way: int, chooser: Chooser) -> None:
        h, c = self._open(games, way)
        for position in range(self.rules.max_words):
            words[games, position] = word = self._draw(self.qgen.logits(h), games, position, chooser)
            going = word > MARK
            if not len(games := games[going]):
                break
            h, c = self.qgen.advance((h[going], c[going]), word[going], self.features[games])

    def _write_helped(self, words: Tensor, games: Tensor, way: int, chooser: Chooser) -> None:
        qgen, helper = self.qgen, 1 - way
        (h, c), (other_h, other_c) = self._open(games, way), self._open(games, helper)
        trail, other_trail = h[:, None], other_h[:, None]
        known = torch.ones_like(games, dtype=torch.bool)[:, None]  # the steps that the helper has taken
        for position in range(self.rules.max_words):
            joined = qgen.attend(h[:, None], other_trail, known[:, None], way)[:, 0]
            words[games, position] = word = self._draw(qgen.logits(joined, way), games, position, chooser)
            going = (word > MARK).nonzero()[:, 0]
            if not len(going) or position + 1 == self.rules.max_words:
                break
            games, word, h, c, other_h, other_c, trail, other_trail, known = (
                x.index_select(0, going)
                for x in (games, word, h, c, other_h, other_c, trail, other_trail, known)
            )
            helping, other_word = known[:, -1], torch.full_like(word, PAD)
            joined = qgen.attend(other_h[:, None], trail, torch.ones_like(known)[:, None], helper)[helping, 0]
            other_word[helping] = self._draw(qgen.logits(joined, helper), games[helping], position, chooser)
            h, c = qgen.advance((h, c), word, self.features[games], way)
            other_h, other_c = qgen.advance((other_h, other_c), other_word, self.features[games], helper)
            trail, other_trail = (
                torch.cat([trail, h[:, None]], 1),
                torch.cat([other_trail, other_h[:, None]], 1),
            )
            known = torch.cat([known, other_word[:, None] > MARK], 1)

    def _draw(self, logits: Tensor, games: Tensor, position: int, chooser: Chooser) -> Tensor:
        if position == 0:
            logits[:, MARK] = NEVER  # no question is empty
        word = chooser.word(logits.detach(), games, self.turn, position)
        if self.learn:
            log_p = logits.log_softmax(1)
            self.places.append(
                (games * self.rules.max_questions + self.turn) * self.rules.max_words + position
            )
            self.log_probs.append(log_p.gather(1, word[:, None])[:, 0])
            self.entropies.append(-(log_p.exp() * log_p).sum(1).detach())
        return word

    def score(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """Return the drawn words' log-probabilities, with the two ways' added up, and the mean entropy."""
        log_probs = torch.cat(self.log_probs)
        spread = log_probs.new_zeros(words.numel()).index_add(0, torch.cat(self.places), log_probs)
        return spread.view(words.shape), torch.cat(self.entropies).mean()


class SearchingAsker(StepwiseAsker):
    """Asks what beam search finds. It draws nothing, and cannot learn."""

    def __init__(self, qgen: Questioner, rules: GameSettings, search: Search) -> None:
        super().__init__(qgen, rules)
        self.search = search

    def begin(self, features: Tensor, learn: bool) -> None:
        super().begin(features, learn)
        self.asked = torch.full((len(features), 0, self.rules.max_words), PAD, device=features.device)

    def ask(self, games: Tensor, chooser: Chooser) -> tuple[Tensor, Tensor]:
        words = games.new_full((len(self.features), self.rules.max_words), PAD)
        words[games] = self._best(games, self.search)
        if self.qgen.settings.no_repeats:
            again = games[(self.asked[games] == words[games, None]).all(2).any(1)]
            if len(again):
                wider = self.search._replace(
                    beam=max(self.search.beam, _SECOND_THOUGHTS), length_penalty=0, may_stop=False
                )
                words[again] = self._best(again, wider, self.asked[again])
            self.asked = torch.cat([self.asked, words[:, None]], 1)
        return words, words

    def _best(self, games: Tensor, search: Search, banned: Tensor | None = None) -> Tensor:
        memory = self.memory[0][games], self.memory[1][games]
        return best_question(self.qgen, memory, self.features[games], search, banned)
