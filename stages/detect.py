"""The stage `detect`: run an object detector on the validation and test pictures.

An entry of `questioners` in params.yaml can be told what the detector found, in place of seeing the picture.
"""

from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.data.detections import Detections
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_stage


def work(attempt: Attempt) -> None:
    """Detect the objects in each picture, and save them."""
    if not attempt.settings:  # no questioner is given detections, but DVC still expects the file
        Detections().save(attempt.output)
        return
    from guesswhat.data.images.extraction import detect
    from guesswhat.data.sources.source import Source
    from guesswhat.data.table import read_pictures
    from guesswhat.jobs.checkpointing import resuming

    project = attempt.project  # a folder that is laid out like a project, and holds this job's inputs
    source = Source.load(
        project / paths.ACQUIRED, paths.path_in_users_project()
    )  # says where the picture files are
    detector_name = attempt.settings["features.detector"]
    device = attempt.device()
    with resuming(attempt, device) as checkpoints:
        pictures = read_pictures(project / paths.GAMES, ("valid", "test"))
        detections = detect(
            pictures,
            Path(source.folder),
            detector_name,
            device,
            checkpoints=checkpoints,
            saved=project / paths.DETECTOR,
        )
        detections.save(attempt.output)


@click.command(cls=Stage)
def main() -> None:
    """Find the objects in the validation and test pictures, if a questioner is given them."""
    run_stage("detect")  # it calls `work`, unless the result is stored


if __name__ == "__main__":
    main()
