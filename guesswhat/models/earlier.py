"""The QGen and the Guesser of Strub et al. (2017), which the paper's two models replace."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.data.games import Objects, append_answers, as_history, trim
from guesswhat.data.vocabulary import PAD, STOP
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import Picker
from guesswhat.models.questioner import Questioner, State, step
from guesswhat.models.reading import read_last
from guesswhat.settings import QGenSettings


class LstmQGen(Questioner):
    """One LSTM reads and writes the whole dialogue, and is given the image vector with every word."""

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.lstm = nn.LSTM(settings.word_size + sizes.features, settings.hidden_size, batch_first=True)
        self.output = nn.Linear(settings.hidden_size, sizes.words)

    def hear(self, memory: State, word: Tensor, features: Tensor) -> State:
        return step(self.lstm, torch.cat([self.embedding(word), features], 1), memory)

    def open(self, memory: State, features: Tensor, way: int = 0) -> State:
        return memory

    def advance(self, state: State, word: Tensor, features: Tensor, way: int = 0) -> State:
        return self.hear(state, word, features)

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        history = trim(as_history(append_answers(questions, answers)))
        seen = self.dropout(features)[:, None].expand(-1, history.shape[1], -1)
        h, _ = self.lstm(torch.cat([self.embedding(send(history, seen.device)), seen], 2))
        targets = pad(history[:, 1:], (0, 1)).scatter_(1, (history != PAD).sum(1, keepdim=True) - 1, STOP)
        said = (targets >= STOP).nonzero()  # the answers are the Oracle's to say
        return self.logits(h[send(said, h.device).unbind(1)]), send(targets[said.unbind(1)], h.device)


class LstmGuesser(Picker):
    """One LSTM reads the whole dialogue; its last state is matched with each object."""

    def forward(self, facts: Tensor, objects: Objects, fixed: bool = False) -> Tensor:
        history = as_history(facts)
        heard = read_last(
            self.embedding, self.lstm, history if fixed or history.is_cuda else trim(history), fixed
        )
        return self.match(self.candidates(objects), self.dropout(heard), objects)
