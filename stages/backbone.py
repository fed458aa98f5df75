"""The stage `backbone`: fetch the weights of the backbone, the pretrained network that encodes pictures.

They are fetched once, so that the image features and the exported agent use the very same copy.
"""

from dataclasses import replace

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_stage
from guesswhat.storage.formats import write_text


def work(attempt: Attempt) -> None:
    """Save the backbone's weights, which come from the hub or from the user's file in `features.weights`."""
    if not attempt.settings:  # the job is switched off, but DVC still expects an output
        write_text(attempt.output / "off.txt", "features.backbone names no image network\n")
        return
    from guesswhat.data.images.backbones import save_backbone

    settings = attempt.settings["features"]
    if settings.weights:  # a DVC experiment may run in a copy of the project, which lacks the user's file
        settings = replace(settings, weights=str(paths.path_in_users_project(settings.weights)))
    save_backbone(settings, attempt.output / paths.BACKBONE.name)


@click.command(cls=Stage)
def main() -> None:
    """Fetch the pretrained image network and the detector, where the settings use them."""
    run_stage("backbone")  # it calls `work` here and in detector.py, unless their results are stored


if __name__ == "__main__":
    main()
