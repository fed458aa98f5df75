"""The `features` stage."""

from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.data.games.table import read_pictures
from guesswhat.data.images.extraction import extract_features
from guesswhat.data.sources.source import Source
from guesswhat.runtime.device import pick_device
from stages.common.home import at_home, with_weights_at_home
from stages.common.live import resuming
from stages.common.progress import Progress
from stages.common.refetch import restore_pictures
from stages.common.tasks import Task
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Compute each picture's image vector."""
    params, folder = load_params(), Path(Source.load(paths.RAW, at_home()).folder)
    settings, device = with_weights_at_home(params.features), pick_device(params.device)
    with Progress(Task("features")).held() as progress:
        if not progress.is_finished:
            with resuming(progress, device) as checkpoints:
                restore_pictures(params, folder, pictures := read_pictures(paths.GAMES))
                features = extract_features(pictures, folder, settings, device, params.workers, checkpoints)
                features.save(progress.outputs / paths.FEATURES)
        progress.deliver()


if __name__ == "__main__":
    main()
