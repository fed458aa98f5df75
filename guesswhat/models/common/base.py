"""What the three models share: they know their own settings, and so can be saved and built again."""

from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from guesswhat.config.settings import PretrainSettings
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.models.common.reader import Reader


class Sizes(NamedTuple):
    """What the data decides about a model."""

    words: int
    categories: int
    features: int = 0

    @classmethod
    def of(cls, vocabulary: Vocabulary, features: int = 0) -> Self:
        return cls(len(vocabulary.words), len(vocabulary.categories), features)


class Model(nn.Module):
    role: ClassVar[str]  # oracle, qgen or guesser
    Settings: ClassVar[type[PretrainSettings]]

    def __init__(self, settings: PretrainSettings, sizes: Sizes) -> None:
        super().__init__()
        self.settings, self.sizes = settings, sizes
        self.reader = Reader()
        self.embedding = nn.Embedding(sizes.words, settings.word_size)
        self.dropout = nn.Dropout(settings.dropout)

    def new_lstm(self) -> nn.LSTM:
        return nn.LSTM(self.settings.word_size, self.settings.hidden_size, batch_first=True)


class ObjectEncoder(nn.Module):
    """An object's box and category, each embedded in `size` numbers, side by side."""

    def __init__(self, categories: int, size: int) -> None:
        super().__init__()
        self.box = nn.Linear(8, size)
        self.category = nn.Embedding(categories, size)

    def forward(self, boxes: Tensor, categories: Tensor) -> Tensor:
        return torch.cat([self.box(boxes).relu(), self.category(categories)], -1)
