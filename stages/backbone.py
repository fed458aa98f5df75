"""The stage `backbone`: fetch the weights of the backbone, the pretrained network that encodes pictures.

The weights are fetched once, so that the image features and the final agent in data/agent use the same copy.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

from dataclasses import replace

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_stage
from guesswhat.storage.formats import write_text


def work(attempt: Attempt) -> None:
    """Save the backbone's weights, which are downloaded, or read from the file `features.weights`."""
    if not attempt.settings:  # the job is switched off, but DVC still expects an output
        write_text(attempt.output / "off.txt", "features.backbone names no image network\n")
        return
    from guesswhat.data.images.backbones import save_backbone

    settings = attempt.settings["features"]
    if settings.weights:
        # A DVC experiment may run in a copy of the project that lacks the user's file, so read the original.
        settings = replace(settings, weights=str(paths.path_in_users_project(settings.weights)))
    save_backbone(settings, attempt.output / paths.BACKBONE.name)


@click.command(cls=Stage)
def main() -> None:
    """Fetch the pretrained image network and the detector, where the settings use them."""
    run_stage("backbone")  # its two jobs are `work` above and `work` in detector.py


if __name__ == "__main__":
    main()
