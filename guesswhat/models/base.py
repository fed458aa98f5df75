"""What the three models (the Oracle, QGen and the Guesser) have in common, and their encoders of objects.

A model keeps its settings and its `Sizes`, so that saving.py can store them and build the model again.

Terms:
- The *released* variant of a model is the network of the paper's authors' published code, which differs
  in details from the network that their paper describes.
- An object is a category and a row of `Objects.boxes`. That row holds 8 box coordinates and then, if the
  project uses them, the object's *ordinals* (its one-hot ranks within its category, as in "the second dog
  from the left") and its *crop features* (the image features of the part of the picture inside its box).
- A *plug-in* is a user's own model class, which params.yaml names.
"""

from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from guesswhat.config.plugins import build
from guesswhat.config.settings import PretrainSettings
from guesswhat.data.ordinals import ORDINAL_FEATURES
from guesswhat.data.tensors import Games, Objects
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.reader import Reader

_BOX_COORDINATES = 8  # xmin, ymin, xmax, ymax, the centre's x and y, the width and the height
_CROP_DROPOUT = 0.2
# This share of the mean standard deviation is added to each crop feature's own, so that standardising does
# not blow up a feature that hardly varies.
_DEVIATION_FLOOR = 0.01


class Sizes(NamedTuple):
    """The sizes of a model that follow from the data rather than from the settings."""

    words: int  # the size of the vocabulary
    categories: int  # the number of object categories
    features: int = 0  # the length of a picture's image features
    ordinals: int = 0  # the length of an object's ordinals, or 0 without them
    crop: int = 0  # the length of an object's crop features, or 0 without them

    @classmethod
    def of(cls, vocabulary: Vocabulary, features: int = 0, crop: int = 0) -> Self:
        """Return the sizes for this vocabulary, and for image and crop features of these lengths."""
        return cls(
            words=len(vocabulary.words),
            categories=len(vocabulary.categories),
            features=features,
            ordinals=ORDINAL_FEATURES if vocabulary.ordinals else 0,
            crop=crop,
        )

    @property
    def box(self) -> int:
        """The length of an object's row in `Objects.boxes`."""
        return _BOX_COORDINATES + self.ordinals + self.crop


class Model(nn.Module):
    """The base class of the three models. Each has word embeddings, dropout, and a reader for its LSTMs."""

    role: ClassVar[str]  # "oracle", "qgen" or "guesser"
    Settings: ClassVar[type[PretrainSettings]]  # the class of `settings`

    def __init__(self, settings: PretrainSettings, sizes: Sizes) -> None:
        super().__init__()
        self.settings = settings
        self.sizes = sizes
        self.reader = Reader()  # runs an LSTM over padded words; `tape_reader.taped` swaps in a faster one
        self.embedding = nn.Embedding(sizes.words, settings.word_size)
        self.dropout = nn.Dropout(settings.dropout)

    @property
    def is_released(self) -> bool:
        """Whether this model is the network of the authors' released code."""
        return getattr(self.settings, "model", None) == "released"

    def new_lstm(self) -> nn.LSTM:
        """Return a new LSTM that reads word embeddings."""
        lstm = nn.LSTM(self.settings.word_size, self.settings.hidden_size, batch_first=True)
        if self.is_released:
            _initialise_as_released(lstm)
        return lstm

    def new_object_encoder(self, size: int, sees: bool = True) -> "ObjectEncoder":
        """Return a new encoder of objects into `2 * size` numbers. `sees=False` ignores crop features."""
        sizes = self.sizes if sees else self.sizes._replace(crop=0)
        if self.is_released:
            return ReleasedObjectEncoder(sizes, size, self.settings.word_size)
        return ObjectEncoder(sizes, size)

    def standardise(self, train: Games) -> Self:
        """Fit the scaling of crop features, if there are any, to these games. Call this before training."""
        if train.crops is None or train.crop_rows is None:
            return self
        for module in self.modules():
            if isinstance(module, CropEncoder):
                rows_in_use = train.crop_rows[train.objects.present].unique()
                module.fit_scaling(train.crops[rows_in_use])
        return self


class ObjectEncoder(nn.Module):
    """Embeds an object's box and its category in `size` numbers each, and concatenates the two.

    Ordinals and crop features, if the objects have them, are embedded in `2 * size` numbers and added.
    """

    def __init__(self, sizes: Sizes, size: int) -> None:
        super().__init__()
        self.box = nn.Linear(_BOX_COORDINATES, size)
        self.category = nn.Embedding(sizes.categories, size)
        self.ordinals = nn.Linear(sizes.ordinals, 2 * size, bias=False) if sizes.ordinals else None
        self.crop = CropEncoder(sizes.crop, 2 * size) if sizes.crop else None

    def forward(self, boxes: Tensor, categories: Tensor) -> Tensor:
        """Return [..., 2 * size], from rows of `Objects.boxes` [..., Sizes.box] and categories [...]."""
        encoded = self.embed(boxes[..., :_BOX_COORDINATES], categories)
        if self.ordinals is not None:
            ordinals = boxes[..., _BOX_COORDINATES : _BOX_COORDINATES + ORDINAL_FEATURES]
            encoded = encoded + self.ordinals(ordinals)
        if self.crop is not None:
            encoded = encoded + self.crop(boxes)
        return encoded

    def embed(self, boxes: Tensor, categories: Tensor) -> Tensor:
        """Return the embeddings of the box coordinates and of the category, concatenated."""
        return torch.cat([self.box(boxes).relu(), self.category(categories)], -1)


class ReleasedObjectEncoder(ObjectEncoder):
    """The released variant: it embeds a category in `word_size` numbers, and then projects that to `size`."""

    def __init__(self, sizes: Sizes, size: int, word_size: int) -> None:
        super().__init__(sizes, size)
        self.category = nn.Embedding(sizes.categories, word_size, padding_idx=0)
        self.from_category = nn.Linear(word_size, size)

    def embed(self, boxes: Tensor, categories: Tensor) -> Tensor:
        box = self.box(boxes)
        category = self.from_category(self.category(categories).relu())
        return torch.cat([box, category], -1).relu()


class CropEncoder(nn.Module):
    """Maps an object's crop features, of length `crop`, to `size` numbers.

    It takes each feature's square root, standardises the roots, and applies dropout and a linear layer.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, crop: int, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(crop))
        self.register_buffer("deviation", torch.ones(crop))
        self.layers = nn.Sequential(nn.Dropout(_CROP_DROPOUT), nn.Linear(crop, size, bias=False))

    def fit_scaling(self, crop_features: Tensor) -> None:
        """Set `mean` and `deviation` from the training objects' features [objects, crop]."""
        roots = _signed_sqrt(crop_features)
        deviation = roots.std(0, correction=0)
        floor = _DEVIATION_FLOOR * deviation.mean() + 1e-12
        self.mean = roots.mean(0)
        self.deviation = deviation + floor

    def forward(self, boxes: Tensor) -> Tensor:
        """Return [..., size], from rows of `Objects.boxes`, which end with the crop features."""
        length = len(self.mean)
        roots = _signed_sqrt(boxes[..., -length:])
        # Dividing by sqrt(length) as well gives the whole vector a norm of about 1.
        standardised = (roots - self.mean) / (self.deviation * length**0.5)
        return self.layers(standardised)


def build_plugin_model(settings: Any, sizes: Sizes) -> Any:
    """Build the plug-in Oracle, QGen or Guesser that `settings.model` names.

    A hook gives the model's `forward` copies of its inputs, so that the user's code cannot alter the games
    in place. The hook does not cover QGen's other methods, so their callers pass copies themselves.
    """
    model = build(settings.model, settings.arguments, settings, sizes)
    model.register_forward_pre_hook(_copy_inputs)
    return model


def _copy_inputs(_model: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(value.clone() if isinstance(value, Tensor | Objects) else value for value in inputs)


@torch.no_grad()
def _initialise_as_released(lstm: nn.LSTM) -> None:
    """Initialise the LSTM as the released code does: Gaussian weights, and a bias of 1 on the forget gate.

    The authors' LSTM has one bias where torch's has two. Training both would double the bias's learning
    rate, so the second is frozen at zero.
    """
    input_weight, hidden_weight, bias, second_bias = lstm.parameters()
    deviation = (lstm.input_size + lstm.hidden_size) ** -0.5
    input_weight.normal_(std=deviation)
    hidden_weight.normal_(std=deviation)
    bias.zero_()
    _, forget_bias, _, _ = bias.chunk(4)  # the input, forget, cell and output gates
    forget_bias.fill_(1)
    second_bias.zero_()
    second_bias.requires_grad_(False)


def _signed_sqrt(values: Tensor) -> Tensor:
    return values.abs().sqrt().copysign(values)
