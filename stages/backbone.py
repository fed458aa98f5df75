"""Fetch the image network's weights once. The image features and the exported agent both use this copy."""

from dataclasses import replace

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_stage
from guesswhat.storage.formats import write_text


def work(attempt: Attempt) -> None:
    if not attempt.settings:
        return write_text(attempt.output / "off.txt", "features.backbone names no image network\n")
    from guesswhat.data.images.backbones import save_backbone

    settings = attempt.settings["features"]
    if settings.weights:
        settings = replace(settings, weights=str(paths.at_home(settings.weights)))
    save_backbone(settings, attempt.output / paths.BACKBONE.name)


@click.command(cls=Stage)
def main() -> None:
    """Fetch the pretrained image network and the detector, where the settings use them."""
    make_stage("backbone")


if __name__ == "__main__":
    main()
