"""The Guesser (the paper's Figure 3): a memory network that reads the dialogue and picks an object."""

import torch
from torch import Tensor, nn

from guesswhat.data.games import Objects
from guesswhat.data.vocabulary import PAD
from guesswhat.models.base import Model, ObjectEncoder, Sizes
from guesswhat.models.reading import read_last
from guesswhat.settings import GuesserSettings


class Picker(Model):
    """What every kind of Guesser has: an LSTM for the words, and an MLP for the objects."""

    role, Settings = "guesser", GuesserSettings
    settings: GuesserSettings

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.lstm = self.new_lstm()
        self.objects = ObjectEncoder(sizes.categories, settings.object_size)
        self.mlp = nn.Sequential(nn.Linear(2 * settings.object_size, size), nn.ReLU(), nn.Linear(size, size))

    def forward(self, facts: Tensor, objects: Objects, fixed: bool = False) -> Tensor:
        """Return logits [games, objects]. `facts` [games, turns, words] are questions with their answers."""
        raise NotImplementedError

    def is_sure(self, facts: Tensor, objects: Objects, fixed: bool = False) -> Tensor:
        """Tell for each game whether the likeliest object has reached `stop_at`, which ends the dialogue."""
        if self.settings.stop_at is None:
            return facts.new_zeros(len(facts), dtype=torch.bool)
        return self(facts, objects, fixed).softmax(1).amax(1) >= self.settings.stop_at

    def candidates(self, objects: Objects) -> Tensor:
        return self.mlp(self.objects(objects.boxes, objects.categories)) * objects.present[..., None]

    def match(self, candidates: Tensor, heard: Tensor, objects: Objects) -> Tensor:
        return (candidates @ heard[..., None]).squeeze(-1).masked_fill(~objects.present, -torch.inf)


class Guesser(Picker):
    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.hops = settings.hops
        self.first_key = nn.Linear(settings.hidden_size, settings.hidden_size)

    def forward(self, facts: Tensor, objects: Objects, fixed: bool = False) -> Tensor:
        told = facts[:, :, :1] != PAD  # [games, turns, 1]
        memory = read_last(self.embedding, self.lstm, facts.flatten(0, 1), fixed)
        memory = self.dropout(memory.unflatten(0, facts.shape[:2]))  # [games, turns, size]; 0 if not told
        candidates = self.candidates(objects)

        key = self.first_key(candidates.sum(1)).tanh()  # [games, size]
        for _ in range(self.hops):
            match = memory @ key[..., None] / memory.shape[-1] ** 0.5
            attended = (match.masked_fill(~told, -1e9).softmax(1) * memory).sum(1)
            key = key + attended
        return self.match(candidates, attended, objects)
