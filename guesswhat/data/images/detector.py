"""A pretrained object detector from the Hugging Face hub, such as DETR.

Its detections have two uses. They can be given to the player that asks the questions, which must not see a
game's annotated objects. And with `features.backbone: detections`, counts of the detections take the place of
a CNN's image features (see `Detector.vector`).
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.detections import Detection

MIN_CONFIDENCE = 0.05  # a detection below this is dropped
# The size to which DETR's input is scaled. Its default, a shortest edge of 800, has six times the pixels.
DETR_SIZE = {"shortest_edge": 320, "longest_edge": 533}
# Scaling a very elongated picture, a *strip*, could round its short side to 0 pixels. So a picture that is
# over 8 times as long as it is wide is first resized to this length and width.
_STRIP_LENGTH = 1600
_STRIP_WIDTH = 200
_GRID = 4  # cells along each side of the picture, in `Detector.vector`
DETR_VECTOR = 91 + _GRID**2  # the length of `Detector.vector` for DETR, which has 91 categories

_LOADING = Lock()  # the lazy imports of transformers fail if two threads make them at once


class Detector:
    """Call it with an image to get the detections. `name` is a repository on the hub, or a folder."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.device = device
        self.processor, model = _load_pretrained(name, _local_folder(name))
        self.model = model.eval().to(device, memory_format=torch.channels_last)
        self.labels: dict[int, str] = model.config.id2label
        self.categories = sorted(set(self.labels.values()))
        # Only DETR gets the smaller DETR_SIZE. Some other kinds of detector work only at their default size.
        is_detr = model.config.model_type == "detr" and self.processor.size.get("shortest_edge")
        self._processor_options = {"size": DETR_SIZE} if is_detr else {}

    @property
    def knows_coco(self) -> bool:
        """Whether the detector was trained on COCO, judging by three categories that are typical of COCO."""
        return {"parking meter", "baseball glove", "hair drier"} <= set(self.categories)

    @torch.no_grad()
    def __call__(self, image: Image.Image) -> list[Detection]:
        """Return the objects that it finds, the most confident first."""
        inputs = self.processor(_widened_if_strip(image), return_tensors="pt", **self._processor_options)
        outputs = self.model(**inputs.to(self.device))
        [result] = self.processor.post_process_object_detection(outputs, MIN_CONFIDENCE)

        # [detections, 4]: x1, y1, x2 and y2, as fractions of the picture's width and height.
        corners = result["boxes"].clamp(0, 1).double()
        top_left = corners[:, :2]
        extent = corners[:, 2:] - top_left
        boxes = torch.cat([top_left, extent], dim=1).round(decimals=4).tolist()
        labels = result["labels"].tolist()
        confidences = result["scores"].tolist()
        detections = []
        for label, (x, y, width, height), confidence in zip(labels, boxes, confidences, strict=True):
            if min(width, height) > 0:
                detections.append(Detection(self.labels[label], (x, y, width, height), round(confidence, 4)))
        return sorted(detections, key=lambda detection: -detection.confidence)

    def vector(self, detections: Sequence[Detection]) -> Tensor:
        """Return a picture's detections as image features: [categories + cells of a grid].

        The first part counts the detections of each category. The second divides the picture into a grid, and
        counts the detections whose centre is in each cell. A detection adds its squared confidence, so that
        doubtful ones add little, and each count is returned as log(1 + count).
        """
        counts = torch.zeros(len(self.categories) + _GRID**2)
        for category, (x, y, width, height), confidence in detections:
            column = min(int(_GRID * (x + width / 2)), _GRID - 1)
            row = min(int(_GRID * (y + height / 2)), _GRID - 1)
            counts[self.categories.index(category)] += confidence**2
            counts[len(self.categories) + row * _GRID + column] += confidence**2
        return counts.log1p()

    def save(self, folder: Path) -> None:
        """Write the detector into a folder, which `load_detector` can then take in the place of its name."""
        self.processor.save_pretrained(folder)
        self.model.to(memory_format=torch.contiguous_format).save_pretrained(folder)


_cached_detector = cache(Detector)


def load_detector(name: str, device: str = "cpu") -> Detector:
    """Return the detector of this name. A process loads it only once."""
    with _LOADING:
        return _cached_detector(name, torch.device(device))


def _widened_if_strip(image: Image.Image) -> Image.Image:
    is_strip = max(image.size) // (_STRIP_LENGTH // _STRIP_WIDTH) > min(image.size)
    if not is_strip:
        return image
    if image.width > image.height:
        return image.resize((_STRIP_LENGTH, _STRIP_WIDTH))
    return image.resize((_STRIP_WIDTH, _STRIP_LENGTH))


def _local_folder(name: str) -> Path:
    """Return a folder with the detector's settings and safetensors weights, and download them if need be.

    The files are downloaded here, so that transformers sees only a folder. Given the name of a repository
    without safetensors weights, it would ask a public service to convert them and open a pull request there.
    """
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=["*config.json", "model*.safetensors*"]))
    except Exception as error:  # the library and its HTTP client, each with errors of its own
        raise GuessWhatError(
            f"features.detector: cannot get {name} from huggingface.co ({_reason(error)}). "
            "Check its name. It is fetched once, so if you are offline, try again when you are online"
        ) from error


def _load_pretrained(name: str, folder: Path) -> tuple[Any, Any]:
    """Return the image processor and the model, which is in float32 whatever its file holds."""
    if not any(folder.glob("model*.safetensors")):
        raise GuessWhatError(
            f"features.detector: {name} has no weights in safetensors format. A .bin file is a pickle, "
            "which can run code, so it is not loaded. Name another detector"
        )
    import transformers  # takes seconds

    verbosity = transformers.logging.get_verbosity()
    # Silence its warnings about harmless unused buffers. Missing weights, which do matter, are checked below.
    transformers.logging.set_verbosity_error()
    try:
        # The detector's name may come with an agent that someone else trained, so it is not trusted: neither
        # the repository's code nor a pickle, which can run code, is loaded.
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        model, loading_info = transformers.AutoModelForObjectDetection.from_pretrained(
            folder,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,  # lists tensors of a wrong shape, for our own error below
            output_loading_info=True,
        )
    except Exception as error:  # transformers raises many kinds
        raise GuessWhatError(
            f"features.detector: {name} cannot be loaded as an object detector ({_reason(error)})"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    of_wrong_shape = [key for key, *_shapes in loading_info["mismatched_keys"]]
    lacking = sorted([*loading_info["missing_keys"], *of_wrong_shape])
    if lacking:
        raise GuessWhatError(
            f"features.detector: {name} lacks fitting weights for {len(lacking)} of its model's tensors, "
            f"such as {lacking[0]}. They would be random. Name a detector that was trained to the end"
        )
    return processor, model


def _reason(error: Exception) -> str:
    """Return a library's error as one short line."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text[:300]}"
