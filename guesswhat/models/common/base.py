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
        lstm = nn.LSTM(self.settings.word_size, self.settings.hidden_size, batch_first=True)
        return _as_released(lstm) if self.is_released else lstm

    def new_object_encoder(self, size: int) -> "ObjectEncoder":
        if self.is_released:
            return ReleasedObjectEncoder(self.sizes.categories, size, self.settings.word_size)
        return ObjectEncoder(self.sizes.categories, size)

    @property
    def is_released(self) -> bool:
        """Whether it is the network of the authors' released code."""
        return getattr(self.settings, "model", None) == "released"


@torch.no_grad()
def _as_released(lstm: nn.LSTM) -> nn.LSTM:
    """Their LSTM starts otherwise than torch's, and has one bias: a second would double that one's rate."""
    *weights, bias, second_bias = lstm.parameters()
    for each in weights:
        each.normal_(std=(lstm.input_size + lstm.hidden_size) ** -0.5)
    bias.zero_().chunk(4)[1].fill_(1)  # the forget gate's
    second_bias.zero_().requires_grad_(False)
    return lstm


class ObjectEncoder(nn.Module):
    """An object's box and category, each embedded in `size` numbers, side by side."""

    def __init__(self, categories: int, size: int) -> None:
        super().__init__()
        self.box = nn.Linear(8, size)
        self.category = nn.Embedding(categories, size)

    def forward(self, boxes: Tensor, categories: Tensor) -> Tensor:
        return torch.cat([self.box(boxes).relu(), self.category(categories)], -1)


class ReleasedObjectEncoder(ObjectEncoder):
    """The authors' code embeds a category as widely as a word, and then gives it a layer of its own."""

    def __init__(self, categories: int, size: int, word_size: int) -> None:
        super().__init__(categories, size)
        self.category = nn.Embedding(categories, word_size, padding_idx=0)
        self.from_category = nn.Linear(word_size, size)

    def forward(self, boxes: Tensor, categories: Tensor) -> Tensor:
        return torch.cat([self.box(boxes), self.from_category(self.category(categories).relu())], -1).relu()
