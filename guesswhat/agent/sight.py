"""What an agent makes of a new picture: its detections, its image vector and its objects' vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from PIL import Image
from torch import Tensor

from guesswhat.config.settings import DETECTIONS, FeatureSettings
from guesswhat.data.detections import Detection
from guesswhat.data.images.decoding import crop
from guesswhat.data.images.detector import Detector, load_detector
from guesswhat.data.images.extraction import encoder
from guesswhat.data.records import Box
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.text import Size

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone

SURE, MOST = 0.7, 20  # a game is about the detections with this confidence, up to so many


@dataclass(frozen=True)
class Sight:
    recipe: dict[str, Any]  # of the image vectors
    detector: str
    load_backbone: Callable[[FeatureSettings, str], "Backbone"]  # is also given the crop mode
    saved_detector: Path | None = None  # the very weights that the agent trained or was scored with

    @property
    def _detector(self) -> Detector:
        return load_detector(str(self.saved_detector or self.detector))

    def detect(self, image: Image.Image) -> list[Detection]:
        return self._detector(image)

    def image_vector(self, image: Image.Image, detect: Callable[[], Sequence[Detection]]) -> Tensor:
        if self.recipe["backbone"] == "none":
            return torch.zeros(1, 0)
        if self.recipe["backbone"] == DETECTIONS:
            return self._detector.vector(detect())[None]
        return self._encode([self._backbone.resize(image)])

    def crop_vectors(self, image: Image.Image, boxes: Sequence[Sequence[float]], size: Size) -> Tensor:
        return self._encode([self._backbone.squash(crop(image, box, size)) for box in boxes])

    @cached_property
    def _backbone(self) -> "Backbone":
        recipe = self.recipe
        settings = FeatureSettings(recipe["backbone"], layer=recipe["layer"], fit=recipe["fit"])
        return self.load_backbone(settings, recipe.get("crop_mode", "center"))

    def _encode(self, pixels: list[Tensor]) -> Tensor:
        run = encoder(self._backbone, torch.device("cpu"), half=False)
        vectors = torch.cat([run(part) for part in torch.stack(pixels).split(8)])
        return torch.nn.functional.normalize(vectors) if self.recipe["normalize"] else vectors


def objects_among(
    detections: Sequence[Detection], size: Size, vocabulary: Vocabulary
) -> list[tuple[str, Box]]:
    """Return those to play about, from left to right. Of two alike at one place, the surer is kept."""
    from torchvision.ops import batched_nms, box_convert  # takes seconds

    if not (sure := [each for each in detections if each.confidence >= SURE]):
        return []
    names, boxes, confidences = zip(*sure, strict=True)
    corners = box_convert(torch.tensor(boxes, dtype=torch.float), "xywh", "xyxy")
    kinds = torch.tensor([names.index(name) for name in names])
    kept = [sure[index] for index in batched_nms(corners, torch.tensor(confidences).float(), kinds, 0.6)]
    width, height = size
    return [
        (
            vocabulary.known_as(category),
            (round(x * width, 1), round(y * height, 1), round(w * width, 1), round(h * height, 1)),
        )
        for category, (x, y, w, h), _ in sorted(kept[:MOST], key=lambda each: each.box[0] + each.box[2] / 2)
    ]


def unfamiliar(categories: Sequence[str], vocabulary: Vocabulary) -> str:
    """Return a warning if training saw at most half of a photo's categories."""
    unknown = sorted(name for name in set(categories) if not vocabulary.category(name))
    if not unknown or 2 * len(unknown) < len(set(categories)):
        return ""
    return (
        f"This agent knows few of this photo's categories: it never saw {', '.join(unknown)}. So it will "
        "play poorly. `guesswhat preset mini && guesswhat run` trains one for real photos."
    )
