"""Run every picture, or every object's crop, through the backbone, once."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DETECTIONS, FeatureSettings
from guesswhat.data.detections import Detection, Detections, from_lists
from guesswhat.data.features import Crops, Features
from guesswhat.data.images.decoding import crop
from guesswhat.data.images.detector import load_detector
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Box, Picture
from guesswhat.device import describe
from guesswhat.progress import Countdown
from guesswhat.storage.checkpoints import Checkpoints

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

CHUNK = 512  # pictures between checkpoints, on a CPU
_CORE_BATCH = 4  # few, so that the activations stay in the cache


Shown = Picture | tuple[Picture, Box]  # a whole picture, or a crop of it


def in_chunks(
    name: str,
    items: Sequence[T],
    size: int,
    work: Callable[[Sequence[T]], Any],
    checkpoints: Checkpoints | None,
) -> Iterator[Any]:
    """Yield the result of each chunk of the items. Work that was cut off goes on after its last chunk."""
    checkpoints = checkpoints or Checkpoints()
    for start in range(0, len(items), size):
        if not (part := checkpoints.load(f"from-{start}")):
            chunk, countdown = items[start : start + size], Countdown(len(items), start)
            part, done = {"result": work(chunk)}, start + len(chunk)
            checkpoints.save(f"from-{start}", part | {"share": done / len(items)})
            log.info("%s: %d of %d pictures; %s left", name, done, len(items), countdown.left(done))
        yield part["result"]


def extract_features(
    pictures: Sequence[Picture],
    folder: Path,
    settings: FeatureSettings,
    device: torch.device,
    workers: int,
    checkpoints: Checkpoints | None = None,
    saved: Path | None = None,
) -> Features:
    """`saved` holds the weights of the backbone or the detector. Without it they are fetched by name."""
    pictures = sorted(pictures)
    ids = torch.tensor([picture.id for picture in pictures])
    if settings.backbone == "none":
        return Features(ids, torch.zeros(len(ids), 0), {"backbone": "none"})
    if settings.backbone == DETECTIONS:
        found = detect(pictures, folder, settings.detector, device, checkpoints, saved)
        detector = load_detector(str(saved or settings.detector), str(device))
        recipe = {"backbone": DETECTIONS, "detector": settings.detector, "knows_coco": found.knows_coco}
        return Features(ids, torch.stack([detector.vector(own) for own in found.found.values()]), recipe)
    vectors, recipe = _extract("features", pictures, folder, settings, device, workers, checkpoints, saved)
    return Features(ids, vectors, recipe)


def extract_crops(
    objects: Sequence[tuple[Picture, Box]],
    folder: Path,
    settings: FeatureSettings,
    device: torch.device,
    workers: int,
    checkpoints: Checkpoints | None = None,
    saved: Path | None = None,
) -> Crops:
    """A crop is always squashed, so that all of the object is seen."""
    settings = replace(settings, fit="squash")
    found = _extract("objects", objects, folder, settings, device, workers, checkpoints, saved)
    pictures, boxes = zip(*objects, strict=True)
    return Crops(
        torch.tensor([each.id for each in pictures]), torch.tensor(boxes, dtype=torch.double), *found
    )


def detect(
    pictures: Sequence[Picture],
    folder: Path,
    name: str,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
    saved: Path | None = None,
) -> Detections:
    store = PictureFolder(folder)
    detector = load_detector(str(saved or name), str(device))

    def work(chunk: Sequence[Picture]) -> list[list[Detection]]:
        return _on_cores(lambda picture: detector(store.open(picture)), chunk)

    found = chain.from_iterable(in_chunks("detect", pictures, CHUNK // 8, work, checkpoints))
    by_picture = {picture.id: from_lists(own) for picture, own in zip(pictures, found, strict=True)}
    return Detections(name, detector.knows_coco, by_picture)


def _extract(
    name: str,
    shown: Sequence[Shown],
    folder: Path,
    settings: FeatureSettings,
    device: torch.device,
    workers: int,
    checkpoints: Checkpoints | None,
    saved: Path | None,
) -> tuple[Tensor, dict[str, Any]]:
    from guesswhat.data.images.backbones import load_backbone, load_saved_backbone  # slow to import

    store = PictureFolder(folder)
    backbone = load_saved_backbone(saved, settings) if saved else load_backbone(settings)
    log.info("%s: encoding on %s", name, describe(device))
    work = partial(encode, store=store, backbone=backbone, settings=settings, device=device, workers=workers)
    size = CHUNK if device.type == "cpu" else 8 * CHUNK
    vectors = torch.cat(list(in_chunks(name, shown, size, work, checkpoints)))
    if not vectors.isfinite().all():
        raise GuessWhatError(
            f"features.backbone: {settings.backbone} gave values that are not finite; "
            "try `features.half: false`"
        )
    if settings.normalize:
        vectors = torch.nn.functional.normalize(vectors, dim=1)
    recipe = {
        "backbone": settings.backbone,
        "weights_sha256": backbone.weights_sha256,
        "layer": settings.layer if settings.backbone == "vgg16" else "pooled",
        "fit": settings.fit,
        "normalize": settings.normalize,
        "half": settings.half and device.type != "cpu",
    }
    if backbone.crop_mode != "center":
        recipe["crop_mode"] = backbone.crop_mode
    return vectors, recipe


def encode(
    pictures: Sequence[Shown],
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
        self, pictures: Sequence[Shown], store: PictureFolder, backbone: "Backbone", size: int
    ) -> None:
        self.batches = [pictures[start : start + size] for start in range(0, len(pictures), size)]
        self.store, self.resize = store, backbone.resize

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Tensor | str:
        try:
            opened = cache(self.store.open)  # a picture's crops are neighbours
            images = (
                opened(each) if isinstance(each, Picture) else crop(opened(each[0]), each[1], each[0].size)
                for each in self.batches[index]
            )
            return torch.stack([self.resize(image) for image in images])
        except GuessWhatError as error:
            return str(error)  # raised in a worker process, it would come out wrapped in a traceback


def encoder(backbone: "Backbone", device: torch.device, half: bool) -> Callable[[Tensor | str], Tensor]:
    network = backbone.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    mean, std = (255 * torch.tensor(x, device=device).view(3, 1, 1) for x in (backbone.mean, backbone.std))

    def run(batch: Tensor | str) -> Tensor:
        if isinstance(batch, str):
            raise GuessWhatError(batch)
        pixels = batch.to(device, non_blocking=True).contiguous(memory_format=torch.channels_last)
        with torch.no_grad(), torch.autocast(device.type, torch.float16, enabled=half):
            return network(pixels.float().sub_(mean).div_(std)).float()

    return run


def encode_on_cores(pictures: Sequence[Shown], store: PictureFolder, backbone: "Backbone") -> Tensor:
    """Return the vectors [pictures, size]. A worker on each core decodes and encodes batches of its own.

    Workers that only decoded would take cores from under the network's threads and stall them all.
    """
    batches = _Batches(pictures, store, backbone, _CORE_BATCH)
    run = encoder(backbone, torch.device("cpu"), half=False)
    return torch.cat(_on_cores(lambda index: run(batches[index]), range(len(batches))))


def _on_cores(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    cores = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(cores)


def encode_on_device(
    pictures: Sequence[Shown],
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
    run = encoder(backbone, device, settings.half)
    # The vectors stay on the device until the end, so that nothing here waits for it.
    return torch.cat([run(batch) for batch in loader]).cpu()
