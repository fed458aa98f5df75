"""A pretrained object detector from the Hugging Face hub, and its detections as an image vector."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.detections import Detection

SIZE = {"shortest_edge": 320, "longest_edge": 533}  # pixels. DETR's own 800 make six times as many
LEAST = 0.05  # the confidence below which a detection is dropped
_GRID = 4  # cells along each side, in the image vector
DETR_VECTOR = 91 + _GRID**2  # the size of that vector, with DETR's categories


class Detector:
    def __init__(self, name: str, device: torch.device) -> None:
        import transformers  # takes seconds

        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()  # it would list DETR's unused buffers
        try:  # the name may come from someone else's agent, so neither code nor a pickle is loaded
            self.processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            model = transformers.AutoModelForObjectDetection.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True
            )
        except Exception as error:  # the library and its HTTP client, each with errors of its own
            raise GuessWhatError(
                f"features.detector: cannot get {name} from huggingface.co ({type(error).__name__}: "
                f"{' '.join(str(error).split())[:300]}). It is fetched once, so try again when you are online"
            ) from error
        finally:
            transformers.logging.set_verbosity(verbosity)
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
        if (least := max(image.size) // 8) > min(image.size):  # a strip would be scaled to no height at all
            image = image.resize((max(image.width, least), max(image.height, least)))
        inputs = self.processor(image, size=SIZE, return_tensors="pt")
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


@cache
def load_detector(name: str, device: str = "cpu") -> Detector:
    return Detector(name, torch.device(device))
