"""QGen (the paper's Figure 2): a Seq2Seq model that asks the next question."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.data.games import append_answers, as_history
from guesswhat.data.vocabulary import MARK, PAD, START, STOP
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.questioner import Questioner, State, step
from guesswhat.models.reading import read
from guesswhat.settings import QGenSettings


class QGen(Questioner):
    """The encoder reads `<start>` and then the facts. The decoder writes up to its end token, or `<stop>`.

    From right to left the start and end tokens swap: the decoder is given the `?`, and writes until it
    predicts the question's start. In its output layer, the `?`'s place stands for that.
    """

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.encoder, self.decoder = self.new_lstm(), self.new_lstm()
        self.bridge = nn.Linear(settings.hidden_size + sizes.features, settings.hidden_size)
        self.output = nn.Linear(settings.hidden_size * len(self.backward), sizes.words)

    def lstm_of(self, way: int) -> nn.LSTM:
        return self.decoder

    def start_token(self, way: int = 0) -> int:
        return MARK if self.backward[way] else START

    def start(self, h: Tensor, c: Tensor, features: Tensor) -> State:
        """Return the decoder's first state, from the encoder's last and the image vector."""
        return self.bridge(torch.cat([h, self.dropout(features)], -1)).tanh(), c

    def hear(self, memory: State, word: Tensor, features: Tensor) -> State:
        return step(self.encoder, self.embedding(word), memory)

    def open(self, memory: State, features: Tensor, way: int = 0) -> State:
        first = torch.full((len(features),), self.start_token(way), device=features.device)
        return self.advance(self.start(*memory, features), first, features, way)

    def advance(self, state: State, word: Tensor, features: Tensor, way: int = 0) -> State:
        return step(self.lstm_of(way), self.embedding(word), state)

    def examples(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[State, Tensor, Tensor]:
        """Return a row for each question and `<stop>`: the memory before it, its image vector, its words.

        The encoder reads each dialogue once.
        """
        facts = append_answers(questions, answers)
        ends = pad((facts != PAD).sum(2).cumsum(1), (1, 0))  # [games, turns + 1]: words before each question
        h, c, nodes = read(self.embedding, self.encoder, as_history(facts)[:, : 1 + int(ends.max())])
        targets = pad(questions, (0, 0, 0, 1))
        targets[torch.arange(len(targets), device=ends.device), (answers != PAD).sum(1), 0] = STOP
        game, turn = targets[:, :, 0].nonzero(as_tuple=True)
        before, seen = send(nodes[game, ends[game, turn]], h.device), features[send(game, h.device)]
        return (h.index_select(0, before), c.index_select(0, before)), seen, targets[game, turn]

    def teach(self, start: State, words: Tensor, way: int = 0) -> tuple[Tensor, Tensor]:
        """Return the states that predict `words` [rows, length], and which of them is each position's."""
        inputs = pad(words[:, :-1], (1, 0), value=self.start_token(way)) * (words != PAD)
        h, _, nodes = read(self.embedding, self.lstm_of(way), inputs, start)
        return h, nodes

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        memory, features, targets = self.examples(questions, answers, features)
        targets = self.turned(targets)
        h, nodes = self.teach(self.start(*memory, features), targets)
        nodes, words = (send(x[targets != PAD], h.device) for x in (nodes, targets))
        return self.logits(h.index_select(0, nodes)), words
