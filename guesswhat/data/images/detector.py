"""A pretrained object detector from the Hugging Face hub, and its detections as an image vector."""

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

DETR_SIZE = {"shortest_edge": 320, "longest_edge": 533}  # its own 800 make six times as many pixels
LEAST = 0.05  # the confidence below which a detection is dropped
_STRIP = (1600, 200)  # a picture that is narrower than this shape is given this size
_GRID = 4  # cells along each side, in the image vector
DETR_VECTOR = 91 + _GRID**2  # the size of that vector, with DETR's categories


class Detector:
    def __init__(self, name: str, device: torch.device) -> None:
        """`name` is a repository on the hub, or a folder."""
        self.processor, model = _load(name, _fetched(name))
        # Other kinds of detector keep their own size, which some of them need.
        is_detr = model.config.model_type == "detr" and self.processor.size.get("shortest_edge")
        self.resizing = {"size": DETR_SIZE} if is_detr else {}
        self.model, self.device = model.eval().to(device, memory_format=torch.channels_last), device
        self.labels: dict[int, str] = model.config.id2label
        self.categories = sorted(set(self.labels.values()))

    def save(self, folder: Path) -> None:
        """Keep the detector, so that `load_detector` can take this folder in the place of its name."""
        self.processor.save_pretrained(folder)
        self.model.to(memory_format=torch.contiguous_format).save_pretrained(folder)

    @property
    def knows_coco(self) -> bool:
        """Its categories tell what it was trained on."""
        return {"parking meter", "baseball glove", "hair drier"} <= set(self.categories)

    @torch.no_grad()
    def __call__(self, image: Image.Image) -> list[Detection]:
        """Return what it finds, the surest first."""
        if max(image.size) // 8 > min(image.size):  # a strip would be scaled to no height at all
            image = image.resize(_STRIP if image.width > image.height else _STRIP[::-1])
        inputs = self.processor(image, return_tensors="pt", **self.resizing)
        [found] = self.processor.post_process_object_detection(self.model(**inputs.to(self.device)), LEAST)
        corners = found["boxes"].clamp(0, 1).double()
        boxes = torch.cat([corners[:, :2], corners[:, 2:] - corners[:, :2]], 1).round(decimals=4).tolist()
        detections = [
            Detection(self.labels[label], tuple(box), round(confidence, 4))
            for label, box, confidence in zip(
                found["labels"].tolist(), boxes, found["scores"].tolist(), strict=True
            )
            if min(box[2:]) > 0
        ]
        return sorted(detections, key=lambda each: -each.confidence)

    def vector(self, detections: Sequence[Detection]) -> Tensor:
        """Count the objects of each category, and those centred in each cell of a grid, as log(1 + n).

        A detection counts with its squared confidence.
        """
        counts = torch.zeros(len(self.categories) + _GRID**2)
        for category, (x, y, width, height), confidence in detections:
            column, row = (min(int(_GRID * centre), _GRID - 1) for centre in (x + width / 2, y + height / 2))
            counts[self.categories.index(category)] += confidence**2
            counts[len(self.categories) + row * _GRID + column] += confidence**2
        return counts.log1p()


def _fetched(name: str) -> Path:
    """Return a folder with the detector's settings and safetensors weights.

    transformers is never given the repository's name. If that had no safetensors weights, it would ask a
    public service to convert them, and to open a pull request in the repository.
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


def _load(name: str, folder: Path) -> tuple[Any, Any]:
    """Return the image processor and the model, which is in float32 whatever its file holds."""
    if not any(folder.glob("model*.safetensors")):
        raise GuessWhatError(
            f"features.detector: {name} has no weights in safetensors format. A .bin file is a pickle, "
            "which can run code, so it is not loaded. Name another detector"
        )
    import transformers  # takes seconds

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list unused buffers. Missing ones are checked below
    try:  # the name may come from someone else's agent, so neither code nor a pickle is loaded
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
            folder,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,  # so that they are listed, and named below
            output_loading_info=True,
        )
    except Exception as error:  # transformers raises many kinds
        raise GuessWhatError(
            f"features.detector: {name} cannot be loaded as an object detector ({_reason(error)})"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    lacking = sorted([*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])])
    if lacking:
        raise GuessWhatError(
            f"features.detector: {name} lacks fitting weights for {len(lacking)} of its model's tensors, "
            f"such as {lacking[0]}. They would be random. Name a detector that was trained to the end"
        )
    return processor, model


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


_LOADING = Lock()  # the lazy imports of transformers fail if two threads make them at once
_cached_detector = cache(Detector)


def load_detector(name: str, device: str = "cpu") -> Detector:
    """Return the one instance of this detector in the process."""
    with _LOADING:
        return _cached_detector(name, torch.device(device))
