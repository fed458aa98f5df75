"""QGen (the paper's Figure 2): a Seq2Seq model that asks the next question."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from guesswhat.data.games import append_answers
from guesswhat.data.vocabulary import PAD, START, STOP
from guesswhat.models.base import Model, Sizes
from guesswhat.models.reading import read
from guesswhat.settings import QGenSettings

_NEVER = -1e9  # finite, so that 0 * log p stays 0


class QGen(Model):
    """The encoder reads `<start>` and then the facts. The decoder writes up to `?`, or `<stop>`."""

    Settings = QGenSettings

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.encoder, self.decoder = self.new_lstm(), self.new_lstm()
        self.bridge = nn.Linear(settings.hidden_size + sizes.features, settings.hidden_size)
        self.output = nn.Linear(settings.hidden_size, sizes.words)

    def start(self, h: Tensor, c: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the decoder's first state, from the encoder's last and the image vector."""
        return self.bridge(torch.cat([h, self.dropout(features)], -1)).tanh(), c

    def output_bias(self) -> Tensor:
        """Return the output layer's bias, with padding, `<start>` and the answers ruled out."""
        return pad(self.output.bias[STOP:], (STOP, 0), value=_NEVER)

    def logits(self, h: Tensor) -> Tensor:
        return linear(self.dropout(h), self.output.weight, self.output_bias())

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Teacher forcing: return the logits [words, vocabulary] and the words that they should predict.

        `questions` is [games, turns, words] and `answers` [games, turns]. Each question is predicted from
        the facts before it, and `<stop>` from all of them. The encoder reads each dialogue once.
        """
        # Close up the padding between the facts, to get each dialogue as one sequence.
        facts = append_answers(questions, answers)
        spoken = facts != PAD
        ends = pad(spoken.sum(2).cumsum(1), (1, 0))  # [games, turns + 1]: the words before each question
        history = facts.new_full((len(facts), 1 + int(ends.max())), PAD)
        history[:, 1:][torch.arange(history.shape[1] - 1, device=ends.device) < ends[:, -1:]] = facts[spoken]
        history[:, 0] = START
        h, c, nodes = read(self.embedding, self.encoder, history)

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
