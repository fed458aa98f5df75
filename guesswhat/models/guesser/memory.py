"""The paper's Guesser (its Figure 3): a memory network that reads the dialogue and picks an object."""

from torch import Tensor, nn

from guesswhat.config.settings import GuesserSettings
from guesswhat.data.games.tensors import Objects
from guesswhat.data.games.vocabulary import PAD
from guesswhat.models.common.base import Sizes
from guesswhat.models.guesser.base import Guesser


class MemoryGuesser(Guesser):
    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.hops = settings.hops
        self.first_key = nn.Linear(settings.hidden_size, settings.hidden_size)

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        asked = facts[:, :, :1] != PAD  # [games, turns, 1]
        memory = self.encode_words(facts.flatten(0, 1))
        memory = self.dropout(memory.unflatten(0, facts.shape[:2]))  # [games, turns, size]; 0 if not asked
        candidates = self.encode_objects(objects)

        key = self.first_key(candidates.sum(1)).tanh()  # [games, size]
        for _ in range(self.hops):
            match = memory @ key[..., None] / memory.shape[-1] ** 0.5
            attended = (match.masked_fill(~asked, -1e9).softmax(1) * memory).sum(1)
            key = key + attended
        return self.match(candidates, attended, objects)
