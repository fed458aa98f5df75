"""What an agent makes of a new picture: its detections, its image vector and its objects' vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from PIL import Image
from torch import Tensor

from guesswhat.agent.text import Size
from guesswhat.config.settings import DETECTIONS, FeatureSettings
from guesswhat.data.games.detections import Detection
from guesswhat.data.games.records import Box
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.images.decoding import crop
from guesswhat.data.images.detector import load_detector

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone

SURE, MOST = 0.7, 20  # a game is about the detections with this confidence, up to so many


@dataclass(frozen=True)
class Sight:
    recipe: dict[str, Any]  # of the image vectors
    detector: str
    load_backbone: Callable[[FeatureSettings], "Backbone"]

    def detect(self, image: Image.Image) -> list[Detection]:
        return load_detector(self.detector)(image)

    def image_vector(self, image: Image.Image, detect: Callable[[], Sequence[Detection]]) -> Tensor:
        if self.recipe["backbone"] == "none":
            return torch.zeros(1, 0)
        if self.recipe["backbone"] == DETECTIONS:
            return load_detector(self.detector).vector(detect())[None]
        return self._encode([self._backbone.resize(image)])

    def crop_vectors(self, image: Image.Image, boxes: Sequence[Sequence[float]], size: Size) -> Tensor:
        return self._encode([self._backbone.squash(crop(image, box, size)) for box in boxes])

    @cached_property
    def _backbone(self) -> "Backbone":
        recipe = self.recipe
        return self.load_backbone(
            FeatureSettings(recipe["backbone"], layer=recipe["layer"], fit=recipe["fit"])
        )

    @torch.no_grad()
    def _encode(self, pixels: list[Tensor]) -> Tensor:
        backbone = self._backbone
        mean, std = (255 * torch.tensor(shade).view(3, 1, 1) for shade in (backbone.mean, backbone.std))
        vectors = torch.cat([backbone.network((part - mean) / std) for part in torch.stack(pixels).split(8)])
        return torch.nn.functional.normalize(vectors) if self.recipe["normalize"] else vectors


def objects_among(
    detections: Sequence[Detection], size: Size, vocabulary: Vocabulary
) -> list[tuple[str, Box]]:
    """Return those to play about, from left to right. Of two alike at one place, the surer is kept."""
    kept: list[Detection] = []
    for each in detections:
        is_double = any(each.category == own.category and _overlap(each.box, own.box) > 0.6 for own in kept)
        if each.confidence >= SURE and not is_double:
            kept.append(each)
    width, height = size
    return [
        (
            vocabulary.known_as(category),
            (round(x * width, 1), round(y * height, 1), round(w * width, 1), round(h * height, 1)),
        )
        for category, (x, y, w, h), _ in sorted(kept[:MOST], key=lambda each: each.box[0] + each.box[2] / 2)
    ]


def _overlap(a: Box, b: Box) -> float:
    """Return the intersection over the union."""
    width, height = (max(0, min(a[n] + a[n + 2], b[n] + b[n + 2]) - max(a[n], b[n])) for n in (0, 1))
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


def unfamiliar(categories: Sequence[str], vocabulary: Vocabulary) -> str:
    """Return a warning if training saw at most half of a photo's categories."""
    unknown = sorted(name for name in set(categories) if not vocabulary.category(name))
    if not unknown or 2 * len(unknown) < len(set(categories)):
        return ""
    return (
        f"This agent knows few of this photo's categories: it never saw {', '.join(unknown)}. So it will "
        "play poorly. `guesswhat preset mini && guesswhat run` trains one for real photos."
    )
