"""The `rl` stage."""

import click

from guesswhat.config.params import load_params
from stages.common.progress import Progress
from stages.common.tasks import Task
from stages.common.wiring import Stage


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int)
def main(method: str, seed: int) -> None:
    """Train QGen and the Guesser by self-play, or adopt that very run if it has been trained already."""
    params = load_params()
    params.entry(method)
    with Progress(Task("rl", method, seed)).held() as progress:
        if not progress.is_finished:
            from stages.common.rl_run import train  # adopting needs no torch

            for _ in train(params, progress):
                pass
        progress.deliver()


if __name__ == "__main__":
    main()
