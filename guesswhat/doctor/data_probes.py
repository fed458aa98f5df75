"""The costs of the stages before training."""

from dataclasses import replace
from pathlib import Path

import torch

from guesswhat.data.games.features import Features
from guesswhat.data.games.records import SPLITS
from guesswhat.data.games.table import read_pictures
from guesswhat.data.images.extraction import encode
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.provenance.published import GAMES
from guesswhat.data.sources.acquire import acquire
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.sources.source import NAMES, Source
from guesswhat.doctor.invented import write_games, write_photo
from guesswhat.doctor.measuring import Cost, Setup, clock, pace, size_of, weights_bytes
from guesswhat.runtime.device import pick_device

_PHOTO_BYTES = 164_000  # COCO 2014's two zips hold 123,287 photos in 20.2 GB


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
    if settings.backbone != "none":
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
