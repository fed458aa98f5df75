"""Find the objects in the validation and test pictures, if a questioner is given them."""

from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.data.detections import Detections
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_stage


def work(attempt: Attempt) -> None:
    if not attempt.settings:
        return Detections().save(attempt.output)
    from guesswhat.data.images.extraction import detect
    from guesswhat.data.sources.source import Source
    from guesswhat.data.table import read_pictures
    from guesswhat.jobs.checkpointing import resuming

    project = attempt.project
    name = attempt.settings["features.detector"]
    folder = Path(Source.load(project / paths.ACQUIRED, paths.at_home()).folder)
    device = attempt.device()
    with resuming(attempt, device) as checkpoints:
        pictures = read_pictures(project / paths.GAMES, ("valid", "test"))
        detect(pictures, folder, name, device, checkpoints, project / paths.DETECTOR).save(attempt.output)


@click.command(cls=Stage)
def main() -> None:
    """Find the objects in the validation and test pictures, if a questioner is given them."""
    make_stage("detect")


if __name__ == "__main__":
    main()
