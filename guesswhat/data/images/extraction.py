"""Run a pretrained network once on all the pictures of a project, for the stages `features` and `detect`.

The *backbone* is the frozen network that turns a picture into image features (see backbones.py). It can also
be run on *crops*, the parts of a picture that the objects' boxes cut out. On real data this takes hours, so
the work is done in chunks. Each chunk's result is a checkpoint, from which an interrupted job resumes.

The three entry points are `extract_features`, `extract_crops` and `detect`. In each, `folder` holds the
pictures, and `saved` is the path of the weights that the stage `backbone` has stored. Without `saved`, the
weights are fetched by the network's name.
"""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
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

Item = TypeVar("Item")
Result = TypeVar("Result")
PictureOrCrop = Picture | tuple[Picture, Box]

# The number of pictures between two checkpoints, for a backbone on a CPU. On a GPU a chunk is 8 times as
# large. The object detector is slower, so its chunks are an eighth of this.
CHUNK = 512
_CPU_BATCH_SIZE = 4  # small, so that the activations stay in a core's cache


def extract_features(
    pictures: Sequence[Picture],
    folder: Path,
    settings: FeatureSettings,
    device: torch.device,
    workers: int,
    checkpoints: Checkpoints | None = None,
    saved: Path | None = None,
) -> Features:
    """Return the image features of whole pictures. `workers` processes decode the pictures for a GPU."""
    pictures = sorted(pictures)
    ids = torch.tensor([picture.id for picture in pictures])
    if settings.backbone == "none":  # the models play without seeing the picture, so the features are empty
        return Features(ids, torch.zeros(len(ids), 0), {"backbone": "none"})

    if settings.backbone == DETECTIONS:  # the features are counts of the objects that a detector finds
        detections = detect(pictures, folder, settings.detector, device, checkpoints=checkpoints, saved=saved)
        detector = load_detector(str(saved or settings.detector), str(device))
        vectors = torch.stack([detector.vector(in_picture) for in_picture in detections.found.values()])
        recipe = {"backbone": DETECTIONS, "detector": settings.detector, "knows_coco": detections.knows_coco}
        return Features(ids, vectors, recipe)

    vectors, recipe = _run_backbone(
        "features",
        pictures,
        folder,
        settings,
        device=device,
        workers=workers,
        checkpoints=checkpoints,
        saved=saved,
    )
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
    """Return the image features of each object's crop."""
    # Stretch each crop to a square. Cutting a square from its centre would lose part of the object.
    settings = replace(settings, fit="squash")
    vectors, recipe = _run_backbone(
        "objects",
        objects,
        folder,
        settings,
        device=device,
        workers=workers,
        checkpoints=checkpoints,
        saved=saved,
    )
    picture_ids = torch.tensor([picture.id for picture, _ in objects])
    boxes = torch.tensor([box for _, box in objects], dtype=torch.double)
    return Crops(picture_ids, boxes, vectors, recipe)


def detect(
    pictures: Sequence[Picture],
    folder: Path,
    name: str,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
    saved: Path | None = None,
) -> Detections:
    """Return what the detector of this `name` finds in each picture."""
    store = PictureFolder(folder)
    detector = load_detector(str(saved or name), str(device))

    def detect_chunk(chunk: Sequence[Picture]) -> list[list[Detection]]:
        return _map_on_cores(lambda picture: detector(store.open(picture)), chunk)

    chunks = _in_resumable_chunks("detect", pictures, CHUNK // 8, detect_chunk, checkpoints)
    # A checkpoint stores detections as plain lists, which `from_lists` turns back into `Detection`s.
    by_picture = {
        picture.id: from_lists(detections)
        for picture, detections in zip(pictures, chain.from_iterable(chunks), strict=True)
    }
    return Detections(name, detector.knows_coco, by_picture)


def encode_on_cpu(pictures: Sequence[PictureOrCrop], store: PictureFolder, backbone: "Backbone") -> Tensor:
    """Return the backbone's output [pictures, size] on a CPU. Each core decodes and encodes its own batches.

    A DataLoader would be slower here. Its workers would compete for the cores with the network's threads, and
    whenever one of those threads is held up, all the others wait for it.
    """
    batches = _ResizedBatches(pictures, store, backbone, _CPU_BATCH_SIZE)
    encode_batch = encoder(backbone, torch.device("cpu"), half=False)
    return torch.cat(_map_on_cores(lambda index: encode_batch(batches[index]), range(len(batches))))


def encode_on_device(
    pictures: Sequence[PictureOrCrop],
    store: PictureFolder,
    backbone: "Backbone",
    settings: FeatureSettings,
    device: torch.device,
    workers: int,
) -> Tensor:
    """Return the backbone's output [pictures, size] from a GPU. Worker processes decode while it runs."""
    loader = DataLoader(
        _ResizedBatches(pictures, store, backbone, settings.batch_size),
        batch_size=None,  # each item is a batch already
        num_workers=min(workers, os.cpu_count() or 1),
        pin_memory=device.type == "cuda",
    )
    encode_batch = encoder(backbone, device, settings.half)
    # The outputs stay on the device until the end, since copying each one would force a synchronisation.
    return torch.cat([encode_batch(batch) for batch in loader]).cpu()


def encoder(backbone: "Backbone", device: torch.device, half: bool) -> Callable[[Tensor | str], Tensor]:
    """Return a function from resized pictures [batch, 3, side, side] in uint8 to features [batch, size].

    With `half`, the network runs in float16. `_ResizedBatches` yields an error message instead of a batch if
    a picture is unreadable, and the function raises that message as an error.
    """
    network = backbone.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    mean = 255 * torch.tensor(backbone.mean, device=device).view(3, 1, 1)
    std = 255 * torch.tensor(backbone.std, device=device).view(3, 1, 1)

    def encode_batch(batch: Tensor | str) -> Tensor:
        if isinstance(batch, str):
            raise GuessWhatError(batch)
        pixels = batch.to(device, non_blocking=True).contiguous(memory_format=torch.channels_last)
        with torch.no_grad(), torch.autocast(device.type, torch.float16, enabled=half):
            return network(pixels.float().sub_(mean).div_(std)).float()

    return encode_batch


class _ResizedBatches(Dataset[Tensor | str]):
    """Batches of resized pictures. They stay uint8, which is a quarter as much to copy as float32.

    If a picture cannot be read, the item is the error's message, which the main process raises. An exception
    raised here, in a DataLoader's worker, would reach the user wrapped in a traceback.
    """

    def __init__(
        self, pictures: Sequence[PictureOrCrop], store: PictureFolder, backbone: "Backbone", batch_size: int
    ) -> None:
        self._batches = [
            pictures[start : start + batch_size] for start in range(0, len(pictures), batch_size)
        ]
        self._store = store
        self._resize = backbone.resize

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Tensor | str:
        # A batch often holds several crops of one picture. The cache decodes that picture only once.
        open_once = cache(self._store.open)
        resized = []
        try:
            for item in self._batches[index]:
                if isinstance(item, Picture):
                    image = open_once(item)
                else:
                    picture, box = item
                    image = crop(open_once(picture), box, picture.size)
                resized.append(self._resize(image))
        except GuessWhatError as error:
            return str(error)
        return torch.stack(resized)


def _run_backbone(
    job_name: str,
    pictures: Sequence[PictureOrCrop],
    folder: Path,
    settings: FeatureSettings,
    device: torch.device,
    workers: int,
    checkpoints: Checkpoints | None,
    saved: Path | None,
) -> tuple[Tensor, dict[str, Any]]:
    """Return the features [pictures, size], and their *recipe*.

    The recipe records the network and its preprocessing, so that new pictures can be encoded in the same way.
    """
    from guesswhat.data.images.backbones import load_backbone, load_saved_backbone  # slow to import

    store = PictureFolder(folder)
    backbone = load_saved_backbone(saved, settings) if saved else load_backbone(settings)
    log.info("%s: encoding on %s", job_name, describe(device))

    def encode_chunk(chunk: Sequence[PictureOrCrop]) -> Tensor:
        if device.type == "cpu":
            return encode_on_cpu(chunk, store, backbone)
        return encode_on_device(chunk, store, backbone, settings, device=device, workers=workers)

    chunk_size = CHUNK if device.type == "cpu" else 8 * CHUNK
    vectors = torch.cat(_in_resumable_chunks(job_name, pictures, chunk_size, encode_chunk, checkpoints))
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


def _in_resumable_chunks(
    job_name: str,
    items: Sequence[Item],
    chunk_size: int,
    work: Callable[[Sequence[Item]], Any],
    checkpoints: Checkpoints | None,
) -> list[Any]:
    """Return the result of `work` for each chunk of the items. A chunk with a checkpoint is not redone."""
    checkpoints = checkpoints or Checkpoints()
    results = []
    for start in range(0, len(items), chunk_size):
        checkpoint = checkpoints.load(f"from-{start}")
        if not checkpoint:
            chunk = items[start : start + chunk_size]
            done = start + len(chunk)
            countdown = Countdown(len(items), start)
            # "share" is the fraction done, from which jobs/checkpointing.py works out the job's pace.
            checkpoint = {"result": work(chunk), "share": done / len(items)}
            checkpoints.save(f"from-{start}", checkpoint)
            log.info("%s: %d of %d pictures; %s left", job_name, done, len(items), countdown.left(done))
        results.append(checkpoint["result"])
    return results


def _map_on_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `work` to each item, with one thread for each core.

    Meanwhile torch's own parallelism is turned off, so that the threads do not compete for the cores.
    """
    cores = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(cores)
