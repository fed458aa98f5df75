"""Synchronous bidirectional decoding (Su 2019): two decoders that step together and attend to each other."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from guesswhat.data.vocabulary import PAD
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.qgen import QGen
from guesswhat.models.questioner import State, sayable
from guesswhat.models.search import Search, search
from guesswhat.settings import QGenSettings

_LONGEST = 12  # words of the model's own predictions. Fixed: the true question's length would leak


class BidirectionalQGen(QGen):
    """Way 0 writes from left to right, and way 1 from right to left. They start from the same state."""

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.back_decoder, self.back_output = self.new_lstm(), nn.Linear(2 * size, sizes.words)
        self.queries = nn.ModuleList(nn.Linear(size, size, bias=False) for _ in range(2))

    def lstm_of(self, way: int) -> nn.LSTM:
        return (self.decoder, self.back_decoder)[way]

    def attend(self, h: Tensor, others: Tensor, known: Tensor, way: int) -> Tensor:
        match = self.queries[way](h) @ others.mT / h.shape[-1] ** 0.5
        return torch.cat([h, match.masked_fill(~known, -torch.inf).softmax(-1) @ others], -1)

    def logits(self, h: Tensor, way: int = 0) -> Tensor:
        output = (self.output, self.back_output)[way]
        return linear(self.dropout(h), output.weight, sayable(output))

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return way 0's words and then way 1's. They are as many, so their loss is the mean of the two.

        Past the middle of a question, the other way has already read the word that is to be predicted.
        """
        memory, features, targets = self.examples(questions, answers, features)
        return self.score(self.start(*memory, features), self._both_ways(targets))

    def unleaked(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The second pass: each way reads the true words, and attends to the other's own prediction."""
        memory, features, targets = self.examples(questions, answers, features)
        was_training = self.training
        predicted, _ = search(self.eval(), memory, features, Search(max_words=_LONGEST))
        self.train(was_training)
        return self.score(self.start(*memory, features), self._both_ways(targets), list(predicted.unbind(1)))

    def _both_ways(self, targets: Tensor) -> list[Tensor]:
        return [send(self.turned(targets, way), self.output.weight.device) for way in (0, 1)]

    def score(
        self, start: State, words: list[Tensor], partners: list[Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Predict each way's `words`, while it attends to the other's `partners`, or else its `words`."""

        def states(both: list[Tensor]) -> list[Tensor]:
            taught = (self.teach(start, own, way) for way, own in enumerate(both))
            return [h.index_select(0, nodes.flatten()).unflatten(0, nodes.shape) for h, nodes in taught]

        own = states(words)
        others, logits = states(partners) if partners else own, []
        for way in (0, 1):
            written = ((partners or words)[1 - way] != PAD)[:, None]
            known = written.expand(-1, words[way].shape[1], -1).tril()  # step n reads steps 1 to n
            logits.append(
                self.logits(self.attend(own[way], others[1 - way], known, way)[words[way] != PAD], way)
            )
        return torch.cat(logits), torch.cat([each[each != PAD] for each in words])
