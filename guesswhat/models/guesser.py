"""The Guesser (the paper's Figure 3): a memory network that reads the dialogue and picks an object."""

import torch
from torch import Tensor, nn

from guesswhat.data.games import Objects
from guesswhat.data.vocabulary import PAD
from guesswhat.models.base import Model, ObjectEncoder, Sizes
from guesswhat.models.reading import read_last
from guesswhat.settings import GuesserSettings


class Guesser(Model):
    Settings = GuesserSettings

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size, self.hops = settings.hidden_size, settings.hops
        self.lstm = self.new_lstm()
        self.objects = ObjectEncoder(sizes.categories, settings.object_size)
        self.mlp = nn.Sequential(nn.Linear(2 * settings.object_size, size), nn.ReLU(), nn.Linear(size, size))
        self.first_key = nn.Linear(size, size)

    def forward(self, facts: Tensor, objects: Objects, fixed: bool = False) -> Tensor:
        """Return logits [games, objects]. `facts` [games, turns, words] are questions with their answers."""
        told = facts[:, :, :1] != PAD  # [games, turns, 1]
        memory = read_last(self.embedding, self.lstm, facts.flatten(0, 1), fixed)
        memory = self.dropout(memory.unflatten(0, facts.shape[:2]))  # [games, turns, size]; 0 if not told
        candidates = self.mlp(self.objects(objects.boxes, objects.categories)) * objects.present[..., None]

        key = self.first_key(candidates.sum(1)).tanh()  # [games, size]
        for _ in range(self.hops):
            match = memory @ key[..., None] / memory.shape[-1] ** 0.5
            attended = (match.masked_fill(~told, -1e9).softmax(1) * memory).sum(1)
            key = key + attended
        return (candidates @ attended[..., None]).squeeze(-1).masked_fill(~objects.present, -torch.inf)
