"""The `backbone` stage. It spares every export of an agent the seconds that timm takes to import."""

import click

from guesswhat.config import paths
from guesswhat.jobs.stage import Stage, short
from guesswhat.jobs.tasks import BACKBONE


@click.command(cls=Stage)
def main() -> None:
    """Keep the weights of the image network, if there is one."""
    with short(BACKBONE) as params:
        paths.BACKBONE.parent.mkdir(exist_ok=True)
        if params.features.has_network:
            from guesswhat.data.images.backbones import save_backbone

            save_backbone(params.features_at_home, paths.BACKBONE)


if __name__ == "__main__":
    main()
