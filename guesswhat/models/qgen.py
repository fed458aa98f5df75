"""QGen (the paper's Figure 2): a Seq2Seq model that asks the next question."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.data.games import append_answers, as_history
from guesswhat.data.vocabulary import PAD, START, STOP
from guesswhat.models.base import Sizes
from guesswhat.models.questioner import Questioner, State, step
from guesswhat.models.reading import read
from guesswhat.settings import QGenSettings


class QGen(Questioner):
    """The encoder reads `<start>` and then the facts. The decoder writes up to `?`, or `<stop>`."""

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.encoder, self.decoder = self.new_lstm(), self.new_lstm()
        self.bridge = nn.Linear(settings.hidden_size + sizes.features, settings.hidden_size)
        self.output = nn.Linear(settings.hidden_size, sizes.words)

    def start(self, h: Tensor, c: Tensor, features: Tensor) -> State:
        """Return the decoder's first state, from the encoder's last and the image vector."""
        return self.bridge(torch.cat([h, self.dropout(features)], -1)).tanh(), c

    def hear(self, memory: State, word: Tensor, features: Tensor) -> State:
        return step(self.encoder, self.embedding(word), memory)

    def open(self, memory: State, features: Tensor) -> State:
        first = torch.full((len(features),), START, device=features.device)
        return self.advance(self.start(*memory, features), first, features)

    def advance(self, state: State, word: Tensor, features: Tensor) -> State:
        return step(self.decoder, self.embedding(word), state)

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        facts = append_answers(questions, answers)
        ends = pad((facts != PAD).sum(2).cumsum(1), (1, 0))  # [games, turns + 1]: words before each question
        h, c, nodes = read(self.embedding, self.encoder, as_history(facts)[:, : 1 + int(ends.max())])

        targets = pad(questions, (0, 0, 0, 1))
        targets[torch.arange(len(targets), device=ends.device), (answers != PAD).sum(1), 0] = STOP
        game, turn = targets[:, :, 0].nonzero(as_tuple=True)
        before, targets = nodes[game, ends[game, turn]], targets[game, turn]
        state = self.start(h.index_select(0, before), c.index_select(0, before), features[game])
        said = targets != PAD
        h, _, nodes = read(
            self.embedding, self.decoder, pad(targets[:, :-1], (1, 0), value=START) * said, state
        )
        return self.logits(h.index_select(0, nodes[said])), targets[said]
