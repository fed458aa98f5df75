"""The stage `detect`: run an object detector on the validation and test pictures.

A *questioner* is a player that asks in QGen's place; params.yaml lists them under `questioners`. It can be
given the list of detected objects instead of the picture. If a method starts from such a questioner's
dialogues, this script also runs on the training pictures, as that method's job `start_detect`.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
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

    project = attempt.project  # a temporary folder, laid out like a project, with only this job's inputs
    # `paths.ACQUIRED` holds the record of where the picture files are. A relative path in that record starts
    # from the user's real project folder.
    source = Source.load(project / paths.ACQUIRED, home=paths.path_in_users_project())
    detector_name = attempt.settings["features.detector"]
    splits = ["valid", "test"]
    output = attempt.output
    if attempt.settings.get("split") == "train":  # the job `start_detect`, whose output is a folder
        splits = ["train"]
        output = attempt.output / paths.DETECTIONS.name
    device = attempt.device()
    with resuming(attempt, device) as checkpoints:  # an interrupted job resumes from its last checkpoint
        pictures = read_pictures(project / paths.GAMES, splits)
        detections = detect(
            pictures,
            Path(source.folder),
            detector_name,
            device,
            checkpoints=checkpoints,
            saved=project / paths.DETECTOR,
        )
        detections.save(output)


@click.command(cls=Stage)
def main() -> None:
    """Find the objects in the validation and test pictures, if a questioner is given them."""
    run_stage("detect")


if __name__ == "__main__":
    main()
