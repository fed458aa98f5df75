"""The `questioner` stage."""

from dataclasses import asdict, replace
from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.config.plugins import bound
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long
from guesswhat.jobs.tasks import Task
from guesswhat.storage.formats import write_json
from guesswhat.storage.timing import timed


def work(job: Job) -> None:
    from guesswhat.environment.scoring import score_questioner
    from guesswhat.environment.setup import Setup
    from guesswhat.models.common.storage import load_model
    from guesswhat.models.oracle import Oracle, new_oracle
    from guesswhat.runtime.device import threads

    params, (_, name, seed) = job.params, job.task
    assert seed is not None
    player, levels = params.questioners[name], params.evaluate.further_noise(params.game)
    valid, test = (
        Setup.load(Path(), params, split, seed, home=paths.at_home()) for split in ("valid", "test")
    )
    other = load_model(Oracle, test.vocabulary, paths.OTHER_ORACLE, new_oracle, params.model_plugins)
    with threads(params.rl.threads), timed(job.timing):
        setups = valid, test, replace(test, oracle=other)
        ask, folder = bound(player.ask, player.arguments), job.root / paths.EVALUATION
        run = score_questioner(name, ask, player.batch_size, *setups, levels, folder)
    write_json(job.output / "score.json", "score", {"run": asdict(run)})


@click.command(cls=Stage)
@click.argument("name")
@click.argument("seed", type=int)
def main(name: str, seed: int) -> None:
    """Play the validation and test games with an entry of `questioners`."""
    long(Task("questioner", name, seed), work)


if __name__ == "__main__":
    main()
