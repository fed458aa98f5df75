"""The QGen of Strub et al. (2017), which the paper's Seq2Seq model replaces."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.config.settings import QGenSettings
from guesswhat.data.tensors import append_answers, as_history, trim
from guesswhat.data.vocabulary import PAD, STOP
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.qgen import QGen
from guesswhat.models.reader import State, lstm_step


class LstmQGen(QGen):
    """One LSTM reads and writes the whole dialogue, and is given the image vector with every word."""

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.lstm = nn.LSTM(settings.word_size + sizes.features, settings.hidden_size, batch_first=True)
        self.output = nn.Linear(settings.hidden_size, sizes.words)

    def encode_token(self, memory: State, token: Tensor, features: Tensor) -> State:
        return lstm_step(self.lstm, torch.cat([self.embedding(token), features], 1), memory)

    def first_state(self, memory: State, features: Tensor, direction: int = 0) -> State:
        return memory

    def next_state(self, state: State, word: Tensor, features: Tensor, direction: int = 0) -> State:
        return self.encode_token(state, word, features)

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        history = trim(as_history(append_answers(questions, answers)))
        images = self.dropout(features)[:, None].expand(-1, history.shape[1], -1)
        h, _ = self.lstm(torch.cat([self.embedding(send(history, images.device)), images], 2))
        targets = pad(history[:, 1:], (0, 1)).scatter_(1, (history != PAD).sum(1, keepdim=True) - 1, STOP)
        own = (targets >= STOP).nonzero()  # the answers are the Oracle's, so QGen does not predict them
        return self.logits(h[send(own, h.device).unbind(1)]), send(targets[own.unbind(1)], h.device)
