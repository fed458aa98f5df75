"""Fetch what the `features` stage would, so that a compute node needs no network."""

from pathlib import Path

from guesswhat.config import paths
from guesswhat.config.params import Params


def fetch(params: Params) -> None:
    """Call it after `prepare`. The weights go to Hugging Face's or torch's cache, in the home folder."""
    if params.features.backbone == "none":
        return
    # These take seconds to import.
    from guesswhat.data.games.table import read_pictures
    from guesswhat.data.images.backbones import load_backbone
    from guesswhat.data.sources.source import Source
    from stages.common.refetch import restore_pictures

    restore_pictures(params, Path(Source.load(paths.RAW).folder), read_pictures(paths.GAMES))
    load_backbone(params.features)
