"""What the three models share: they know their own settings, and so can be saved and built again.

Build a model that is a plug-in, so that what it changes in place cannot alter what is recorded.

The game calls an Oracle and a Guesser as `model(tensors...)`, and a hook copies those tensors. It also calls
a QGen's other methods, one word at a time; there the callers pass copies.
"""

from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from guesswhat.config.plugins import build
from guesswhat.config.settings import PretrainSettings
from guesswhat.data.ordinals import ORDINALS
from guesswhat.data.tensors import Games, Objects
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.reader import Reader


class Sizes(NamedTuple):
    """What the data decides about a model."""

    words: int
    categories: int
    features: int = 0
    ordinals: int = 0  # the numbers after an object's box that tell its place among its kind
    crop: int = 0  # and those after them: the vector of its crop

    @classmethod
    def of(cls, vocabulary: Vocabulary, features: int = 0, crop: int = 0) -> Self:
        return cls(
            len(vocabulary.words), len(vocabulary.categories), features, ORDINALS * vocabulary.ordinals, crop
        )

    @property
    def box(self) -> int:
        """The numbers that each object has in `Objects.boxes`."""
        return 8 + self.ordinals + self.crop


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

    def new_object_encoder(self, size: int, sees: bool = True) -> "ObjectEncoder":
        sizes = self.sizes if sees else self.sizes._replace(crop=0)
        if self.is_released:
            return ReleasedObjectEncoder(sizes, size, self.settings.word_size)
        return ObjectEncoder(sizes, size)

    def standardise(self, train: Games) -> Self:
        """Scale the crops' vectors by those of these games. Call it before training."""
        for encoder in self.modules():
            if isinstance(encoder, CropEncoder) and train.crops is not None and train.crop_rows is not None:
                vectors = _root(train.crops[train.crop_rows[train.objects.present].unique()])
                encoder.mean, encoder.deviation = vectors.mean(0), vectors.std(0, correction=0)
                encoder.deviation += 0.01 * encoder.deviation.mean() + 1e-12  # some numbers hardly vary
        return self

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


class CropEncoder(nn.Module):
    """Embeds the vector at the end of `boxes`. It takes signed square roots, and standardises them."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, crop: int, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(crop))
        self.register_buffer("deviation", torch.ones(crop))
        self.layers = nn.Sequential(nn.Dropout(0.2), nn.Linear(crop, size, bias=False))

    def forward(self, boxes: Tensor) -> Tensor:
        crop = len(self.mean)
        return self.layers((_root(boxes[..., -crop:]) - self.mean) / (self.deviation * crop**0.5))


def _root(values: Tensor) -> Tensor:
    return values.abs().sqrt().copysign(values)


class ObjectEncoder(nn.Module):
    """An object's box and category, each embedded in `size` numbers, side by side.

    Its ordinals and its crop's vector, if it has them, are embedded across both and added.
    """

    def __init__(self, sizes: Sizes, size: int) -> None:
        super().__init__()
        self.box = nn.Linear(8, size)
        self.category = nn.Embedding(sizes.categories, size)
        self.ordinals = nn.Linear(sizes.ordinals, 2 * size, bias=False) if sizes.ordinals else None
        self.crop = CropEncoder(sizes.crop, 2 * size) if sizes.crop else None

    def forward(self, boxes: Tensor, categories: Tensor) -> Tensor:
        encoded = self.embed(boxes[..., :8], categories)
        if self.ordinals:
            encoded = encoded + self.ordinals(boxes[..., 8 : 8 + ORDINALS])
        return encoded + self.crop(boxes) if self.crop else encoded

    def embed(self, boxes: Tensor, categories: Tensor) -> Tensor:
        return torch.cat([self.box(boxes).relu(), self.category(categories)], -1)


class ReleasedObjectEncoder(ObjectEncoder):
    """The authors' code embeds a category as widely as a word, and then gives it a layer of its own."""

    def __init__(self, sizes: Sizes, size: int, word_size: int) -> None:
        super().__init__(sizes, size)
        self.category = nn.Embedding(sizes.categories, word_size, padding_idx=0)
        self.from_category = nn.Linear(word_size, size)

    def embed(self, boxes: Tensor, categories: Tensor) -> Tensor:
        return torch.cat([self.box(boxes), self.from_category(self.category(categories).relu())], -1).relu()


def build_plugin_model(settings: Any, sizes: Sizes) -> Any:
    """Build the Oracle, QGen or Guesser that `settings.model` names. Its `forward` is given copies."""
    model = build(settings.model, settings.arguments, settings, sizes)
    model.register_forward_pre_hook(_copy_inputs)
    return model


def _copy_inputs(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(value.clone() if isinstance(value, Tensor | Objects) else value for value in inputs)
