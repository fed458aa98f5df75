"""The question generator (QGen) of Strub et al. (2017), which the paper's Seq2Seq model replaces.

`qgen.model: lstm` selects it. The base class in qgen.py documents the methods that are overridden here.
"""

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
    """One LSTM reads and writes the whole dialogue, and is given the image features with every token.

    So its state after the dialogue so far (its `memory`) directly predicts the next question's first word.
    """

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
        """Return the logits [words, vocabulary] under teacher forcing, and the words [words] to predict."""
        # [games, length]: `<start>`, and then every question with its answer. These tokens may be on the CPU
        # while the model is on a GPU; `send` moves a tensor to the model's device.
        history = trim(as_history(append_answers(questions, answers)))
        repeated_features = self.dropout(features)[:, None].expand(-1, history.shape[1], -1)
        embedded = self.embedding(send(history, features.device))
        h, _ = self.lstm(torch.cat([embedded, repeated_features], 2))  # [games, length, hidden]

        # Each position predicts the next token, and a dialogue's last position predicts `<stop>`.
        targets = pad(history[:, 1:], (0, 1))
        last_positions = (history != PAD).sum(1, keepdim=True) - 1
        targets.scatter_(1, last_positions, STOP)

        # QGen does not predict padding or the Oracle's answers, whose tokens all come before STOP.
        target_indices = (targets >= STOP).nonzero()  # [words, 2]: each target's game and position
        predicting_h = h[send(target_indices, h.device).unbind(1)]  # [words, hidden]
        logits = self.logits(predicting_h)
        return logits, send(targets[target_indices.unbind(1)], h.device)
