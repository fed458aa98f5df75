"""Time the extraction of image features from JPEG files, against VGG-16 alone on tensors in memory.

table.py calls `measure`. The weights are random, which costs the same and needs no download.
"""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import torch
import torchvision
from PIL import Image

from benchmarks.timing import median_ratio, time_in_turns
from guesswhat.config.settings import FeatureSettings
from guesswhat.data.images.backbones import load_backbone
from guesswhat.data.images.extraction import encode_on_cpu
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Picture

ROUNDS = 5
WIDTH = 640
HEIGHT = 480


def measure(pictures: int) -> dict[str, float]:
    """Return the speed of the extraction, in pictures a second and as a multiple of the network's alone.

    The network alone is timed with small and with large batches, and the faster way counts.
    """
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        torch.save(torchvision.models.vgg16().state_dict(), folder / "weights.pth")
        backbone = load_backbone(FeatureSettings("vgg16", weights=str(folder / "weights.pth")))
        photos = _write_photos(folder, pictures)
        photo_folder = PictureFolder(folder)
        channels, height, width = backbone.resize(photo_folder.open(photos[0])).shape
        pixels = torch.randn(pictures, channels, height, width).contiguous(memory_format=torch.channels_last)

        @torch.no_grad()
        def network_alone(batch_size: int) -> None:
            for batch in pixels.split(batch_size):
                backbone.network(batch)

        contenders = {
            # This one comes first, because it converts the network to the faster channels-last layout.
            "ours": lambda: encode_on_cpu(photos, photo_folder, backbone),
            "small batches": lambda: network_alone(4),
            "large batches": lambda: network_alone(32),
        }
        times = time_in_turns(contenders, ROUNDS)
    alone = min(times["small batches"], times["large batches"], key=median)
    return {"speedup": median_ratio(alone, times["ours"]), "pictures_per_s": pictures / median(times["ours"])}


def _write_photos(folder: Path, count: int) -> list[Picture]:
    """Write JPEG files that cost as much to decode as COCO's: smooth noise with grain, of about 160 kB."""
    rng = np.random.default_rng(0)
    photos = []
    for number in range(count):
        coarse = rng.integers(256, size=(30, 40, 3), dtype=np.uint8)
        smooth = Image.fromarray(coarse).resize((WIDTH, HEIGHT))
        grainy = np.asarray(smooth) + rng.normal(0, 12, (HEIGHT, WIDTH, 1))
        photo = Picture(number, f"{number}.jpg", WIDTH, HEIGHT)
        Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(folder / photo.file_name, quality=92)
        photos.append(photo)
    return photos
