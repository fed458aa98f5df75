"""What an agent computes from a new picture: its detections, its image features, and its objects' features.

In training, these are read from files that the pipeline has written. For a new picture there are no such
files, so `Sight` computes the values in the same way as the pipeline does.
"""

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

LEAST_CONFIDENCE = 0.7  # a game on a photo is about the detections with at least this confidence
MOST_OBJECTS = 20
# Two boxes of one category count as one object if their intersection over union is above this.
_SAME_OBJECT_OVERLAP = 0.6
_CROPS_AT_ONCE = 8


@dataclass(frozen=True)
class Sight:
    """An agent's image network and detector. Each is loaded on first use."""

    recipe: dict[str, Any]  # how the image features of training were made: `backbone`, `layer` and so on
    detector: str  # the detector's name on the Hugging Face hub
    load_backbone: Callable[[FeatureSettings, str], "Backbone"]  # the second argument is timm's crop mode
    saved_detector: Path | None = None  # a local copy of the detector, which is preferred to the hub's

    def detect(self, image: Image.Image) -> list[Detection]:
        return self._detector(image)

    def image_features(self, image: Image.Image, detect: Callable[[], Sequence[Detection]]) -> Tensor:
        """Return QGen's image features [1, features]. `detect` is called only if they encode detections."""
        if self.recipe["backbone"] == "none":  # QGen is blind
            return torch.zeros(1, 0)
        if self.recipe["backbone"] == DETECTIONS:
            return self._detector.vector(detect())[None]
        return self._encode([self._backbone.resize(image)])

    def crop_features(self, image: Image.Image, boxes: Sequence[Sequence[float]], size: Size) -> Tensor:
        """Return the image features [objects, features] of the boxes, which refer to a picture of `size`."""
        # `squash` resizes a crop to the network's input size, without keeping its aspect ratio.
        return self._encode([self._backbone.squash(crop(image, box, size)) for box in boxes])

    @property
    def _detector(self) -> Detector:
        return load_detector(str(self.saved_detector or self.detector))

    @cached_property
    def _backbone(self) -> "Backbone":
        recipe = self.recipe
        settings = FeatureSettings(recipe["backbone"], layer=recipe["layer"], fit=recipe["fit"])
        return self.load_backbone(settings, recipe.get("crop_mode", "center"))

    def _encode(self, pixels: list[Tensor]) -> Tensor:
        """Run the image network on resized pictures or crops. Return a row of features for each."""
        encode_batch = encoder(self._backbone, torch.device("cpu"), half=False)
        features = torch.cat([encode_batch(batch) for batch in torch.stack(pixels).split(_CROPS_AT_ONCE)])
        return torch.nn.functional.normalize(features) if self.recipe["normalize"] else features


def choose_objects(
    detections: Sequence[Detection], size: Size, vocabulary: Vocabulary
) -> list[tuple[str, Box]]:
    """Choose a game's objects among the detections. Return their categories and boxes, from left to right."""
    confident = [detection for detection in detections if detection.confidence >= LEAST_CONFIDENCE]
    chosen = _without_duplicates(confident)[:MOST_OBJECTS]
    picture_width, picture_height = size
    objects = []
    for detection in sorted(chosen, key=_centre_x):
        x, y, width, height = detection.box  # as shares of the picture, whereas `box` is in pixels
        box = (
            round(x * picture_width, 1),
            round(y * picture_height, 1),
            round(width * picture_width, 1),
            round(height * picture_height, 1),
        )
        objects.append((vocabulary.known_as(detection.category), box))
    return objects


def _without_duplicates(detections: list[Detection]) -> list[Detection]:
    """Apply non-maximum suppression within each category. The most confident detection comes first."""
    from torchvision.ops import batched_nms, box_convert  # takes seconds to import

    if not detections:
        return []
    boxes = torch.tensor([detection.box for detection in detections], dtype=torch.float)
    confidences = torch.tensor([detection.confidence for detection in detections], dtype=torch.float)
    names = [detection.category for detection in detections]
    categories = torch.tensor([names.index(name) for name in names])  # equal names get equal numbers
    kept = batched_nms(box_convert(boxes, "xywh", "xyxy"), confidences, categories, _SAME_OBJECT_OVERLAP)
    return [detections[index] for index in kept]


def _centre_x(detection: Detection) -> float:
    x, _, width, _ = detection.box
    return x + width / 2


def unfamiliar_warning(categories: Sequence[str], vocabulary: Vocabulary, is_trained_on_photos: bool) -> str:
    """Return a warning if at least half of the objects have a category that training never saw, or else "".

    `categories` has an item for each object. Only the user of a demo agent is advised to train another.
    """
    unknown = [name for name in categories if not vocabulary.category(name)]
    if not unknown or 2 * len(unknown) < len(categories):
        return ""
    warning = (
        f"This agent never saw {', '.join(sorted(set(unknown)))} in training, so it does not know the "
        f"category of {len(unknown)} of the {len(categories)} objects."
    )
    if is_trained_on_photos:
        return f"{warning} It can still ask where an object is, and how large."
    return (
        f"{warning} It was trained on drawn scenes, and will play poorly on photos. "
        "`guesswhat preset mini && guesswhat run` trains an agent for real photos."
    )
