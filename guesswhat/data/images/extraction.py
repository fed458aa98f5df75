"""Run every picture through the backbone, once."""

import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import FeatureSettings
from guesswhat.data.games.features import Features
from guesswhat.data.games.records import Picture
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.runtime.countdown import Countdown
from guesswhat.runtime.device import describe
from guesswhat.storage.checkpoints import Checkpoints
from guesswhat.storage.formats import sha256

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone

log = logging.getLogger(__name__)

CHUNK = 512  # pictures between checkpoints, on a CPU
_CORE_BATCH = 4  # few, so that the activations stay in the cache


def extract_features(
    pictures: Sequence[Picture],
    folder: Path,
    settings: FeatureSettings,
    device: torch.device,
    workers: int,
    checkpoints: Checkpoints | None = None,
) -> Features:
    pictures = sorted(pictures)
    ids = torch.tensor([picture.id for picture in pictures])
    if settings.backbone == "none":
        return Features(ids, torch.zeros(len(ids), 0), {"backbone": "none"})
    from guesswhat.data.images.backbones import load_backbone  # torchvision takes seconds to import

    store, backbone = PictureFolder(folder), load_backbone(settings)
    checkpoints = checkpoints or Checkpoints()
    size, parts = CHUNK if device.type == "cpu" else 8 * CHUNK, []
    log.info("features: encoding on %s", describe(device))
    for start in range(0, len(pictures), size):
        if not (part := checkpoints.load(f"from-{start}")):
            chunk, countdown = pictures[start : start + size], Countdown(len(pictures), start)
            part = {"vectors": encode(chunk, store, backbone, settings, device, workers)}
            done = start + len(chunk)
            checkpoints.save(f"from-{start}", part)
            log.info("features: %d of %d pictures; %s left", done, len(pictures), countdown.left(done))
        parts.append(part["vectors"])
    vectors = torch.cat(parts)
    if not vectors.isfinite().all():
        raise GuessWhatError(
            f"features.backbone: {settings.backbone} gave values that are not finite; "
            "on a GPU, try `features.half: false`"
        )
    if settings.normalize:
        vectors = torch.nn.functional.normalize(vectors, dim=1)
    recipe = {
        "backbone": settings.backbone,
        "weights_sha256": sha256(Path(settings.weights)) if settings.weights else None,
        "layer": settings.layer if settings.backbone == "vgg16" else "pooled",
        "fit": settings.fit,
        "normalize": settings.normalize,
        "half": settings.half and device.type != "cpu",
    }
    return Features(ids, vectors, recipe)


def encode(
    pictures: Sequence[Picture],
    store: PictureFolder,
    backbone: "Backbone",
    settings: FeatureSettings,
    device: torch.device,
    workers: int,
) -> Tensor:
    if device.type == "cpu":
        return encode_on_cores(pictures, store, backbone)
    return encode_on_device(pictures, store, backbone, settings, device, workers)


class _Batches(Dataset[Tensor | str]):
    """Batches of resized pictures, as bytes: a quarter of the traffic of floats."""

    def __init__(
        self, pictures: Sequence[Picture], store: PictureFolder, backbone: "Backbone", size: int
    ) -> None:
        self.batches = [pictures[start : start + size] for start in range(0, len(pictures), size)]
        self.store, self.resize = store, backbone.resize

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Tensor | str:
        try:
            return torch.stack([self.resize(self.store.open(picture)) for picture in self.batches[index]])
        except GuessWhatError as error:
            return str(error)  # raised in a worker process, it would come out wrapped in a traceback


def _encoder(backbone: "Backbone", device: torch.device, half: bool) -> Callable[[Tensor | str], Tensor]:
    network = backbone.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    mean, std = (255 * torch.tensor(x, device=device).view(3, 1, 1) for x in (backbone.mean, backbone.std))

    def run(batch: Tensor | str) -> Tensor:
        if isinstance(batch, str):
            raise GuessWhatError(batch)
        pixels = batch.to(device, non_blocking=True).contiguous(memory_format=torch.channels_last)
        with torch.no_grad(), torch.autocast(device.type, torch.float16, enabled=half):
            return network(pixels.float().sub_(mean).div_(std)).float()

    return run


def encode_on_cores(pictures: Sequence[Picture], store: PictureFolder, backbone: "Backbone") -> Tensor:
    """Return the vectors [pictures, size]. A worker on each core decodes and encodes batches of its own.

    Workers that only decoded would take cores from under the network's threads and stall them all.
    """
    batches, cores = _Batches(pictures, store, backbone, _CORE_BATCH), torch.get_num_threads()
    run = _encoder(backbone, torch.device("cpu"), half=False)
    try:
        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            vectors = pool.map(lambda index: run(batches[index]), range(len(batches)))
            return torch.cat(list(vectors))
    finally:
        torch.set_num_threads(cores)


def encode_on_device(
    pictures: Sequence[Picture],
    store: PictureFolder,
    backbone: "Backbone",
    settings: FeatureSettings,
    device: torch.device,
    workers: int,
) -> Tensor:
    """Return the vectors, on the CPU. Worker processes decode into pinned memory while the network runs."""
    loader = DataLoader(
        _Batches(pictures, store, backbone, settings.batch_size),
        batch_size=None,
        num_workers=min(workers, os.cpu_count() or 1),
        pin_memory=device.type == "cuda",
    )
    run = _encoder(backbone, device, settings.half)
    # The vectors stay on the device until the end, so that nothing here waits for it.
    return torch.cat([run(batch) for batch in loader]).cpu()
