"""Feature extraction from JPEG files, against the backbone alone on tensors in memory."""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import timm
import torch
import torchvision
from PIL import Image

from benchmarks.timing import interleaved, ratio
from guesswhat.config.settings import FeatureSettings
from guesswhat.data.images.backbones import load_backbone
from guesswhat.data.images.extraction import encode_on_cores
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Picture


def write_photos(folder: Path, count: int) -> list[Picture]:
    """Write JPEGs like COCO's in what they cost to decode: 640 x 480, about 160 kB."""
    rng = np.random.default_rng(0)
    for number in range(count):
        smooth = Image.fromarray(rng.integers(256, size=(30, 40, 3), dtype=np.uint8)).resize((640, 480))
        grainy = np.asarray(smooth) + rng.normal(0, 12, (480, 640, 1))
        Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.jpg", quality=92)
    return [Picture(number, f"{number}.jpg", 640, 480) for number in range(count)]


def against_backbone(name: str, pictures: int, rounds: int = 5) -> dict[str, float]:
    """The weights are random, which costs the same and needs no network. Loading them is not timed."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        fresh = torchvision.models.vgg16() if name == "vgg16" else timm.create_model(name)
        torch.save(fresh.state_dict(), folder / "weights.pth")
        backbone = load_backbone(FeatureSettings(name, str(folder / "weights.pth")))
        photos, store = write_photos(folder, pictures), PictureFolder(folder)
        pixels = torch.randn(pictures, *backbone.resize(store.open(photos[0])).shape)
        pixels = pixels.contiguous(memory_format=torch.channels_last)

        @torch.no_grad()
        def alone(size: int) -> None:
            for batch in pixels.split(size):
                backbone.network(batch)

        contenders = {
            "ours": lambda: encode_on_cores(
                photos, store, backbone
            ),  # first: it makes the network channels-last
            "small batches": lambda: alone(4),
            "large batches": lambda: alone(32),
        }
        times = interleaved(contenders, rounds)
    best = min(times["small batches"], times["large batches"], key=median)
    return {"share": ratio(best, times["ours"]), "pictures_per_s": pictures / median(times["ours"])}
