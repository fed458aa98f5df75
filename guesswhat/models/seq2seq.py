"""The paper's QGen (its Figure 2): a Seq2Seq model that asks the next question."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.config.settings import QGenSettings
from guesswhat.data.tensors import append_answers, as_history
from guesswhat.data.vocabulary import MARK, PAD, START, STOP
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.qgen import QGen
from guesswhat.models.reader import State, lstm_step


class Seq2SeqQGen(QGen):
    """The encoder reads the facts so far. The decoder writes up to its end token, or `<stop>`.

    From right to left the start and end tokens swap: the decoder is given the `?`, and writes until it
    predicts the question's start. In its output layer, the `?`'s place stands for that.
    """

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.encoder, self.decoder = self.new_lstm(), self.new_lstm()
        self.bridge = nn.Linear(settings.hidden_size + sizes.features, settings.hidden_size)
        self.output = nn.Linear(settings.hidden_size * self.directions, sizes.words)

    def decoder_of(self, direction: int) -> nn.LSTM:
        return self.decoder

    def start_token(self, direction: int = 0) -> int:
        return MARK if self.right_to_left[direction] else START

    def start(self, h: Tensor, c: Tensor, features: Tensor) -> State:
        """Return the state that the decoder starts in, from the encoder's last and the image vector."""
        return self.bridge(torch.cat([h, self.dropout(features)], -1)).tanh(), c

    def encode_token(self, memory: State, token: Tensor, features: Tensor) -> State:
        return lstm_step(self.encoder, self.embedding(token), memory)

    def first_state(self, memory: State, features: Tensor, direction: int = 0) -> State:
        token = torch.full((len(features),), self.start_token(direction), device=features.device)
        return self.next_state(self.start(*memory, features), token, features, direction)

    def next_state(self, state: State, word: Tensor, features: Tensor, direction: int = 0) -> State:
        return lstm_step(self.decoder_of(direction), self.embedding(word), state)

    def examples(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[State, Tensor, Tensor]:
        """Return a row for each question and `<stop>`: the memory before it, its image vector, its words.

        The encoder reads each dialogue once.
        """
        facts = append_answers(questions, answers)
        ends = pad((facts != PAD).sum(2).cumsum(1), (1, 0))  # [games, turns + 1]: words before each question
        history = as_history(facts)[:, : 1 + int(ends.max())]
        history[:, 0] = self.first_token
        h, c, index = self.reader.states(self.embedding, self.encoder, history)
        targets = pad(questions, (0, 0, 0, 1))
        targets[torch.arange(len(targets), device=ends.device), (answers != PAD).sum(1), 0] = STOP
        game, turn = targets[:, :, 0].nonzero(as_tuple=True)
        before, features = send(index[game, ends[game, turn]], h.device), features[send(game, h.device)]
        return (h.index_select(0, before), c.index_select(0, before)), features, targets[game, turn]

    def teacher_force(self, start: State, words: Tensor, direction: int = 0) -> tuple[Tensor, Tensor]:
        """Return the states that predict `words` [rows, length], and the index of each word's state."""
        inputs = pad(words[:, :-1], (1, 0), value=self.start_token(direction)) * (words != PAD)
        h, _, index = self.reader.states(self.embedding, self.decoder_of(direction), inputs, start)
        return h, index

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        memory, features, targets = self.examples(questions, answers, features)
        targets = self.reorder(targets)
        h, index = self.teacher_force(self.start(*memory, features), targets)
        index, words = (send(x[targets != PAD], h.device) for x in (index, targets))
        return self.logits(h.index_select(0, index)), words
