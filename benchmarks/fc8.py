"""Should the image vector be scaled to length 1? Compare QGen's validation loss, at the paper's settings.

Run it in a project whose `prepare` stage is done, on data with pictures.
"""

import json
import logging
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

import click
import timm
import torch
from torch import Tensor
from torch.nn.functional import normalize

from guesswhat.config import paths
from guesswhat.config.settings import FeatureSettings, QGenSettings
from guesswhat.data.features import Features
from guesswhat.data.images.backbones import load_backbone
from guesswhat.data.images.extraction import encode_on_cores
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Picture
from guesswhat.data.sources.source import Source
from guesswhat.data.table import read_pictures
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.jobs.stage import Stage
from guesswhat.training.pretrain_qgen import train_qgen

FC8_LENGTH = 85.0


def class_logits(name: str, pictures: list[Picture], store: PictureFolder) -> Tensor:
    """Return VGG-16's fc8. Another network's logits stand in for it, centred and at its mean length."""
    backbone = load_backbone(FeatureSettings(name))
    if name == "vgg16":
        return encode_on_cores(pictures, store, backbone)
    whole = backbone._replace(network=timm.create_model(name, pretrained=True).eval())
    logits = encode_on_cores(pictures, store, whole)
    logits = logits - logits.mean(1, keepdim=True)
    return logits * FC8_LENGTH / logits.norm(dim=1).mean()


@click.command(cls=Stage)
@click.option("--backbone", default="vgg16", show_default=True, help="Or a timm model, as a stand-in.")
@click.option("--seeds", type=click.IntRange(2), default=3, show_default=True)
@click.option("--epochs", type=click.IntRange(1), default=14, show_default=True, help="At most.")
def main(backbone: str, seeds: int, epochs: int) -> None:
    """Train the paper's QGen on unscaled class logits, on scaled ones, and blind."""
    device, vocabulary = pick_device("auto"), Vocabulary.load(paths.VOCABULARY)
    pictures, store = read_pictures(paths.GAMES), PictureFolder(Path(Source.load(paths.ACQUIRED).folder))
    ids, logits = torch.tensor([picture.id for picture in pictures]), class_logits(backbone, pictures, store)
    train, valid = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
    inputs = {"unscaled": logits, "scaled": normalize(logits), "blind": logits[:, :0]}
    losses: dict[str, list[float]] = {name: [] for name in inputs}
    for seed in range(seeds):
        for name, vectors in inputs.items():
            settings = replace(QGenSettings(), seed=seed, epochs=epochs)
            _, curve = train_qgen(train, valid, vocabulary, Features(ids, vectors, {}), settings, device)
            losses[name].append(curve.best["valid_loss"])
            logging.getLogger("guesswhat").info("%s, seed %d: %s", name, seed, curve.best)
    summary = {name: {"mean": fmean(own), "sd": stdev(own), "seeds": own} for name, own in losses.items()}
    click.echo(json.dumps(summary, indent=2))


if __name__ == "__main__":
    main()
