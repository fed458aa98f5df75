"""The costs of the stages before training, on invented games and photos if the real ones are not here yet."""

import gzip
import json
import random
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from guesswhat.config.settings import DETECTIONS
from guesswhat.data.games.features import Features
from guesswhat.data.games.records import SPLITS, Picture, split_sizes
from guesswhat.data.games.table import read_boxes, read_pictures
from guesswhat.data.images.detector import DETR_VECTOR
from guesswhat.data.images.extraction import encode
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.provenance.published import GAMES, WORDS
from guesswhat.data.sources.acquire import acquire
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.sources.source import NAMES, Source
from guesswhat.doctor.measuring import Cost, Setup, clock, pace, size_of, weights_bytes
from guesswhat.runtime.device import pick_device

_PHOTO_BYTES = 164_000  # COCO 2014's two zips hold 123,287 photos in 20.2 GB
_DETECTIONS_BYTES = 2500  # of a photo


def has_games(setup: Setup) -> bool:
    """Whether the project's own games can be had without a download."""
    if setup.data.source != "guesswhat" or setup.data.path:
        return True
    return all((Path(setup.download.folder) / NAMES[split][0]).exists() for split in SPLITS)


def probe_download(setup: Setup) -> Cost:
    """Generate or check the games, as the stage does. The time on the network is not known."""
    data = setup.data
    setup.raw.mkdir()
    if not has_games(setup):
        (invented := setup.scratch / "invented").mkdir()
        write_games(invented, min(GAMES, data.max_games or GAMES))
        data = replace(data, path=str(invented))
    elif data.source == "guesswhat":
        data = replace(data, path=data.path or setup.download.folder)
    source, seconds = clock(lambda: acquire(data, setup.download, setup.raw, with_pictures=False))
    source.save(setup.raw)
    return Cost(seconds, disk=size_of(setup.raw))


def bytes_to_fetch(setup: Setup) -> int:
    """Return what the `download` stage has yet to put into `download.folder`."""
    if setup.data.source != "guesswhat" or setup.data.path:
        return 0
    folder, needed = Path(setup.download.folder), 0
    if not has_games(setup):
        needed = size_of(setup.scratch / "invented") * max(1, GAMES // (setup.data.max_games or GAMES))
    if setup.features.backbone == "none":
        return needed
    if setup.data.max_games:
        present = PictureFolder(folder)
        return needed + _PHOTO_BYTES * sum(p.file_name not in present for p in read_pictures(setup.prepared))
    for part in ("train2014", "val2014"):
        have = sum(path.stat().st_size for path in folder.glob(f"{part}.zip*")) + size_of(folder / part)
        needed += max(0, getattr(setup.download, part).bytes - have)
    return needed


def probe_prepare(setup: Setup) -> Cost:
    _, seconds = clock(lambda: prepare(Source.load(setup.raw), setup.data, setup.prepared))
    return Cost(seconds, disk=size_of(setup.prepared))


def probe_features(setup: Setup) -> Cost:
    """Time the backbone with untrained weights, and leave random vectors of its size for the other probes."""
    pictures, settings = read_pictures(setup.prepared), setup.features
    seconds, size, weights, device = 0.0, 0, 0, pick_device(setup.device)
    if settings.backbone == DETECTIONS:
        seconds, size = len(pictures) * _detector_seconds(device), DETR_VECTOR
    elif settings.backbone != "none":
        from guesswhat.data.images.backbones import untrained_backbone  # torchvision takes seconds to import

        count = 16 * settings.batch_size if device.type == "cuda" else 8 * torch.get_num_threads()
        store, sample = PictureFolder(Path(Source.load(setup.raw).folder)), pictures[:count]
        if not all(picture.file_name in store for picture in sample):
            store, sample = PictureFolder(setup.scratch), [write_photo(setup.scratch)] * count
        backbone = untrained_backbone(settings)
        size = encode(sample[:1], store, backbone, settings, device, 0).shape[1]
        once = pace(lambda: encode(sample, store, backbone, settings, device, setup.workers), warm_up=0)
        seconds = once * len(pictures) / len(sample)
        weights = weights_bytes(backbone.network)
    ids = torch.tensor([picture.id for picture in pictures])
    Features(ids, torch.randn(len(ids), size), {"backbone_bytes": weights}).save(setup.vectors_path)
    disk = setup.vectors_path.stat().st_size
    return Cost(seconds, disk=disk, checkpoints=disk)


def probe_objects(setup: Setup, features: Cost) -> Cost:
    """A crop costs what a picture does."""
    share = len(read_boxes(setup.prepared)) / len(read_pictures(setup.prepared))
    return Cost(
        share * features.seconds, disk=round(share * features.disk), checkpoints=round(share * features.disk)
    )


def probe_detect(setup: Setup) -> Cost:
    count = len(read_pictures(setup.prepared, ("valid", "test")))
    return Cost(count * _detector_seconds(pick_device(setup.device)), disk=count * _DETECTIONS_BYTES)


@torch.no_grad()
def _detector_seconds(device: torch.device) -> float:
    """Time an untrained DETR on one photo. Whichever detector is named, only this one needs no download."""
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    network = DetrForObjectDetection(DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"])))
    network, pixels = network.eval().to(device), torch.rand(1, 3, 320, 427, device=device)
    return pace(lambda: network(pixels).logits.cpu())


# People's questions mostly begin alike, and the models read a shared beginning once.
_OPENINGS = ("is it", "is it", "is it a", "is it the", "is the", "")


def write_games(folder: Path, games: int) -> Source:
    """Write layout A: 2.3 games a picture, 8.6 objects with their outlines, 5.3 questions of 5.6 words."""
    rng, words = random.Random(0), [f"w{n}" for n in range(WORDS)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def numbers(count: int) -> list[float]:
        return [round(rng.uniform(1, 300), 2) for _ in range(count)]

    def objects(count: int) -> str:
        kinds = enumerate(rng.choices(range(1, 81), k=count))
        return json.dumps(
            [
                {"id": n, "category": f"kind {kind}", "category_id": kind, "bbox": numbers(4), "area": 1000.5}
                | {"segment": [numbers(2 * rng.randint(8, 60))]}
                for n, kind in kinds
            ]
        )

    def turn() -> str:
        opening = rng.choice(_OPENINGS).split()
        rest = rng.choices(
            words, cum_weights=zipf, k=max(1, rng.choice((3, 3, 4, 4, 4, 5, 9)) - len(opening))
        )
        return json.dumps(
            {"id": 1, "question": " ".join(opening + rest) + "?", "answer": rng.choice(("Yes", "No"))}
        )

    # Pools far larger than gzip's window make the files quick to write, but no easier to read.
    scenes = [objects(int(rng.triangular(3, 21, 3.3))) for _ in range(2000)]
    turns, files = [turn() for _ in range(50_000)], {}
    for offset, (split, count) in enumerate(split_sizes(games).items()):
        files[split] = {"name": f"guesswhat.{split}.jsonl.gz", "sha256": "", "games": count}
        with gzip.open(folder / f"guesswhat.{split}.jsonl.gz", "wt", compresslevel=1) as file:
            for game in range(count):
                picture = offset * games + int(game / 2.3)
                image = {
                    "id": picture,
                    "file_name": f"COCO_train2014_{picture:012}.jpg",
                    "width": 640,
                    "height": 480,
                }
                qas = ", ".join(rng.choices(turns, k=1 + int(rng.expovariate(1 / 4.8))))
                status = "success" if rng.random() < 0.84 else "failure"
                file.write(
                    f'{{"id": {offset * games + game}, "status": "{status}", "object_id": 0, '
                    f'"image": {json.dumps(image)}, "objects": {rng.choice(scenes)}, "qas": [{qas}]}}\n'
                )
    return Source("guesswhat", str(folder), files)


def write_photo(folder: Path) -> Picture:
    """Write a JPEG that is about as large, and as slow to decode, as one of COCO's."""
    coarse = np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8)
    picture = Picture(0, "invented.jpg", 640, 480)
    Image.fromarray(coarse).resize(picture.size).save(folder / picture.file_name, quality=85)
    return picture
