"""Run every picture through the backbone, once."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from guesswhat.data.features import Features
from guesswhat.data.pictures import PictureFolder
from guesswhat.data.records import Picture
from guesswhat.errors import GuessWhatError
from guesswhat.formats import sha256
from guesswhat.settings import FeatureSettings

if TYPE_CHECKING:
    from guesswhat.data.backbones import Backbone


def extract_features(
    pictures: Sequence[Picture], folder: Path, settings: FeatureSettings, device: torch.device, workers: int
) -> Features:
    pictures = sorted(pictures)
    ids = torch.tensor([picture.id for picture in pictures])
    if settings.backbone == "none":
        return Features(ids, torch.zeros(len(ids), 0), {"backbone": "none"})
    from guesswhat.data.backbones import load_backbone  # torchvision takes seconds to import

    names, store = [picture.file_name for picture in pictures], PictureFolder(folder)
    store.require(names)
    vectors = encode_pictures(names, store, load_backbone(settings), settings.batch_size, device, workers)
    if not vectors.isfinite().all():
        raise GuessWhatError(f"features.backbone: {settings.backbone} gave values that are not finite")
    if settings.normalize:
        vectors = torch.nn.functional.normalize(vectors, dim=1)
    recipe = {
        "backbone": settings.backbone,
        "weights_sha256": sha256(Path(settings.weights)) if settings.weights else None,
        "layer": settings.layer if settings.backbone == "vgg16" else "pooled",
        "fit": settings.fit,
        "normalize": settings.normalize,
    }
    return Features(ids, vectors, recipe)


class _Batches(Dataset[Tensor | str]):
    """Batches of resized pictures, as bytes: a quarter of the traffic of floats."""

    def __init__(self, names: list[str], store: PictureFolder, backbone: "Backbone", size: int) -> None:
        self.batches = [names[start : start + size] for start in range(0, len(names), size)]
        self.store, self.resize = store, backbone.resize

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Tensor | str:
        try:
            return torch.stack([self.resize(self.store.open(name)) for name in self.batches[index]])
        except GuessWhatError as error:
            return str(error)  # raised in a worker, it would come out wrapped in a traceback


@torch.no_grad()
def encode_pictures(
    names: list[str],
    store: PictureFolder,
    backbone: "Backbone",
    batch_size: int,
    device: torch.device,
    workers: int,
) -> Tensor:
    """Return the vectors [pictures, size], on the CPU. Workers decode while the network runs."""
    on_gpu = device.type == "cuda"
    loader = DataLoader(
        _Batches(names, store, backbone, batch_size),
        batch_size=None,
        num_workers=min(workers, os.cpu_count() or 1),
        pin_memory=on_gpu,
    )
    network = backbone.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    mean, std = (255 * torch.tensor(x, device=device).view(3, 1, 1) for x in (backbone.mean, backbone.std))
    vectors = []
    for batch in tqdm(loader, desc="features", unit="batch", disable=None):
        if isinstance(batch, str):
            raise GuessWhatError(batch)
        pixels = batch.to(device, non_blocking=True).contiguous(memory_format=torch.channels_last)
        vectors.append(network(pixels.float().sub_(mean).div_(std)))
    return torch.cat(vectors).cpu()
