"""Any kind of QGen at play, a word at a time under autograd. `Asker` is the fast form for the paper's."""

import torch
from torch import Tensor

from guesswhat.data.games import trim
from guesswhat.data.vocabulary import MARK, PAD, START
from guesswhat.models.questioner import NEVER, Questioner, State
from guesswhat.selfplay.batch import Chooser
from guesswhat.settings import GameSettings


class StepwiseAsker:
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

    def ask(self, games: Tensor, chooser: Chooser) -> Tensor:
        question = games.new_full((len(self.features), self.rules.max_words), PAD)
        with torch.set_grad_enabled(self.learn):
            h, c = self.qgen.open((self.memory[0][games], self.memory[1][games]), self.features[games])
            for position in range(self.rules.max_words):
                question[games, position] = word = self._draw(self.qgen.logits(h), games, position, chooser)
                going = word > MARK
                if not len(games := games[going]):
                    break
                h, c = self.qgen.advance((h[going], c[going]), word[going], self.features[games])
        self.turn += 1
        return question

    def _draw(self, logits: Tensor, games: Tensor, position: int, chooser: Chooser) -> Tensor:
        if position == 0:
            logits[:, MARK] = NEVER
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
        log_probs = torch.cat(self.log_probs)
        spread = log_probs.new_zeros(words.numel()).index_add(0, torch.cat(self.places), log_probs)
        return spread.view(words.shape), torch.cat(self.entropies).mean()
