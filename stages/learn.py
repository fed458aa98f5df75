"""Learn a planner from the recorded games. This job is part of the stage `questioner`."""

import shutil

import click

from guesswhat.config import paths
from guesswhat.config.errors import TooLittleData
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_by_hand
from guesswhat.storage.keys.job import Job
from guesswhat.storage.results import save_left_out


def work(attempt: Attempt) -> None:
    if not attempt.settings:  # any other entry of `questioners` has nothing to learn
        return attempt.output.mkdir()
    import torch

    from guesswhat.agent.project import Project
    from guesswhat.data.tensors import Games
    from guesswhat.device import threads
    from guesswhat.jobs.checkpointing import resuming
    from guesswhat.models.guesser import BeliefGuesser
    from guesswhat.training.planner import learn_planner

    seed = attempt.settings["seed"]
    project = Project(attempt.project)
    belief = project.guesser(seed, "belief")
    assert isinstance(belief, BeliefGuesser)
    with resuming(attempt, torch.device("cpu")) as checkpoints, threads(1):
        train = Games.load(project.games, "train", project.vocabulary)
        valid = Games.load(project.games, "valid", project.vocabulary)
        try:
            planner = learn_planner(train, valid, project.vocabulary, belief, seed, checkpoints)
        except TooLittleData as reason:
            click.echo(f"{attempt.job.name}: its row is left out of the report, because {reason}", err=True)
            return save_left_out(attempt.output, str(reason))
        planner.save(attempt.output)
        # Every run holds a copy of its Oracle.
        shutil.copy(project.folder / paths.models(seed) / "oracle/oracle.safetensors", attempt.output)


@click.command(cls=Stage)
@click.argument("name")
@click.argument("seed", type=int)
def main(name: str, seed: int) -> None:
    """Learn the planner NAME with SEED."""
    make_by_hand(Job("learn", name, seed))


if __name__ == "__main__":
    main()
