"""The Guesser of Strub et al. (2017), which the paper's memory network replaces."""

from torch import Tensor

from guesswhat.data.games.tensors import Objects, as_history
from guesswhat.models.guesser.base import Guesser


class LstmGuesser(Guesser):
    """One LSTM reads the whole dialogue; its last state is matched with each object."""

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        dialogue = self.encode_words(as_history(facts))
        return self.match(self.encode_objects(objects), self.dropout(dialogue), objects)
