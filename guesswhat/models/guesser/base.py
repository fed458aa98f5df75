"""What every kind of Guesser has: an LSTM for the words, and an MLP for the objects."""

import torch
from torch import Tensor, nn

from guesswhat.config.settings import GuesserSettings
from guesswhat.data.games.tensors import Objects
from guesswhat.models.common.base import Model, ObjectEncoder, Sizes


class Guesser(Model):
    role, Settings = "guesser", GuesserSettings
    settings: GuesserSettings

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.lstm = self.new_lstm()
        self.objects = ObjectEncoder(sizes.categories, settings.object_size)
        self.mlp = nn.Sequential(nn.Linear(2 * settings.object_size, size), nn.ReLU(), nn.Linear(size, size))

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return logits [games, objects]. `facts` [games, turns, words] are questions with their answers."""
        raise NotImplementedError

    def confidence(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return the probability of each game's likeliest object."""
        return self(facts, objects).softmax(1).amax(1)

    def encode_words(self, words: Tensor) -> Tensor:
        """Return the LSTM's last state for each row of `words`."""
        return self.reader.last(self.embedding, self.lstm, words)

    def encode_objects(self, objects: Objects) -> Tensor:
        return self.mlp(self.objects(objects.boxes, objects.categories)) * objects.present[..., None]

    def match(self, candidates: Tensor, dialogue: Tensor, objects: Objects) -> Tensor:
        """Return logits: the dot product of each encoded object with the encoded dialogue."""
        return (candidates @ dialogue[..., None]).squeeze(-1).masked_fill(~objects.present, -torch.inf)
