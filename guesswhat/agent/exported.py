"""The exported agent: one folder that holds all three players and what they need."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from PIL import Image
from torch import Tensor

from guesswhat.agent.conversation import Conversation
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DecodingSettings, EvaluateSettings, FeatureSettings, GameSettings
from guesswhat.data.games.table import VOCABULARY
from guesswhat.data.games.tensors import Objects, box_vector
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.images.decoding import BadPicture, as_rgb, decode
from guesswhat.models.common.storage import load_decoding
from guesswhat.models.qgen.search import Search
from guesswhat.selfplay.players import Players
from guesswhat.storage.formats import read_json
from guesswhat.storage.tensorfile import read_tensors

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone

log = logging.getLogger(__name__)

CARD, BACKBONE = "agent.json", "backbone.safetensors"

Candidate = tuple[str, Sequence[float]]  # a category, and a box: x, y, width and height in pixels


@dataclass(frozen=True)
class Agent:
    """`card` says what the agent is: its method, data, settings and scores."""

    card: dict[str, Any]
    _vocabulary: Vocabulary
    _players: Players
    _folder: Path
    _decoding: DecodingSettings

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / CARD).exists():
            raise GuessWhatError(f"{folder}: holds no trained agent; `dvc repro agent` makes one")
        card, vocabulary = read_json(folder / CARD, "agent"), Vocabulary.load(folder / VOCABULARY)
        players = Players.load(vocabulary, folder, folder, folder)
        return cls(card, vocabulary, players, folder.absolute(), load_decoding(folder, folder))

    def start(
        self,
        picture: str | PathLike[str] | Image.Image,
        objects: Sequence[Candidate],
        temperature: float = 0.0,
        seed: int | None = None,
    ) -> Conversation:
        """Begin a game about one of `objects`. At temperature 0 the agent plays as it did in the report."""
        image = as_rgb(picture) if isinstance(picture, Image.Image) else _open(Path(picture))
        scene = self._image_vector(image), as_objects(objects, image.size, self._vocabulary)
        return Conversation(
            self._players, self._vocabulary, self._rules, self._search, scene, temperature, seed
        )

    @property
    def _rules(self) -> GameSettings:
        return GameSettings(**self.card["game"] | {"decoding": self._decoding})

    @property
    def _search(self) -> Search:
        return Search.of(EvaluateSettings(**self.card.get("evaluate", {})), self._rules)

    @cached_property
    def _backbone(self) -> "Backbone":
        from guesswhat.data.images.backbones import load_backbone  # torchvision takes seconds to import

        recipe = self.card["features"]
        settings = FeatureSettings(recipe["backbone"], layer=recipe["layer"], fit=recipe["fit"])
        if "scores" in self.card or recipe["weights_sha256"]:
            return load_backbone(settings, read_tensors(self._folder / BACKBONE, "backbone")[0])
        return load_backbone(settings)  # the first format held no weights, and named the published ones

    @torch.no_grad()
    def _image_vector(self, image: Image.Image) -> Tensor:
        if self.card["features"]["backbone"] == "none":
            return torch.zeros(1, 0)
        network, resize, *shades = self._backbone
        mean, std = (255 * torch.tensor(shade).view(3, 1, 1) for shade in shades)
        vector = network((resize(image)[None] - mean) / std)
        return torch.nn.functional.normalize(vector) if self.card["features"]["normalize"] else vector


def _open(path: Path) -> Image.Image:
    try:
        with path.open("rb") as file:
            return decode(file)
    except (OSError, BadPicture) as error:
        raise GuessWhatError(f"{path}: cannot be read as a picture ({error})") from error


def as_objects(objects: Sequence[Candidate], size: tuple[int, int], vocabulary: Vocabulary) -> Objects:
    boxes, numbers = [], []
    for index, candidate in enumerate(objects):
        try:
            category, (x, y, width, height) = candidate
            boxes.append([float(value) for value in (x, y, width, height)])
            if not isinstance(category, str) or not all(map(math.isfinite, boxes[-1])):
                raise ValueError
        except (TypeError, ValueError):
            raise GuessWhatError(
                f"objects[{index}]: {candidate!r} is not allowed; use (category, (x, y, width, height))"
            ) from None
        if category not in vocabulary.categories:
            log.warning(
                "objects[%d]: training never saw the category %r, so only its box tells", index, category
            )
        numbers.append(vocabulary.categories.index(category) if category in vocabulary.categories else 0)
    if not boxes:
        raise GuessWhatError("objects: the list is empty")
    vectors = box_vector(torch.tensor([boxes], dtype=torch.double), torch.tensor(size)).float()
    return Objects(vectors, torch.tensor([numbers]), torch.ones(1, len(boxes), dtype=torch.bool))
