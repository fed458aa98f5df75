"""The `replicate` stage. DVC has one for every seed, because an optional key cannot narrow a matrix."""

from functools import partial

import click

from guesswhat.config import paths
from guesswhat.config.params import Params, load_params
from guesswhat.storage.formats import write_json
from guesswhat.storage.timing import timed
from stages.common.progress import Progress
from stages.common.tasks import REPLICATE, Task
from stages.common.wiring import Stage


@click.command(cls=Stage)
@click.argument("seed", type=int)
def main(seed: int) -> None:
    """Pretrain this seed's own models, unless its runs start from those of data/models."""
    params = load_params()
    with Progress(Task(REPLICATE, seed=seed)).held() as progress:
        if not progress.is_finished:
            pointer = progress.outputs / paths.replicate(seed) / "replicate.json"
            write_json(pointer, "replicate", {"models": params.pretrained(seed).as_posix()})
            if seed in params.further_replicates:
                _pretrain(params, progress, seed)
            else:
                with timed(progress.timing):
                    pass
                progress.finish()
        progress.deliver()


def _pretrain(params: Params, progress: Progress, seed: int) -> None:
    # These import torch, which takes seconds.
    from guesswhat.data.games.features import Features
    from guesswhat.training.pretraining.guesser import train_guesser
    from guesswhat.training.pretraining.oracle import train_oracle
    from guesswhat.training.pretraining.qgen import train_qgen
    from stages.common.pretraining import Recipe, train_models

    folder, seeded = paths.replicate(seed), partial(params.seeded, seed=seed)
    features = Features.load(paths.FEATURES)
    recipes = {
        folder / "oracle": Recipe(train_oracle, seeded(params.oracle)),
        folder / "guesser": Recipe(train_guesser, seeded(params.guesser)),
        folder / "belief": Recipe(train_guesser, seeded(params.guesser.of_kind("belief"))),
        folder / "qgen": Recipe(partial(train_qgen, features=features), seeded(params.qgen)),
    }
    train_models(params, progress, recipes)


if __name__ == "__main__":
    main()
