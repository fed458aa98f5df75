"""The `learn` stage."""

import shutil

import click

from guesswhat.config import paths
from guesswhat.config.errors import TooLittleData
from guesswhat.config.params import load_params
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long, short
from guesswhat.jobs.tasks import Task
from guesswhat.storage.results import save_left_out


def work(job: Job) -> None:
    import torch

    from guesswhat.data.games.tensors import Games
    from guesswhat.data.games.vocabulary import Vocabulary
    from guesswhat.jobs.training import resuming
    from guesswhat.models.common.storage import load_model
    from guesswhat.models.guesser import BeliefGuesser
    from guesswhat.planner.learning import learn_planner
    from guesswhat.runtime.device import threads

    seed, vocabulary = job.task.seed, Vocabulary.load(paths.VOCABULARY)
    assert seed is not None
    belief = load_model(BeliefGuesser, vocabulary, paths.models(seed) / "belief")
    with resuming(job, torch.device("cpu")) as checkpoints, threads(1):
        train, valid = (Games.load(paths.GAMES, split, vocabulary) for split in ("train", "valid"))
        try:
            planner = learn_planner(train, valid, vocabulary, belief, seed, checkpoints)
        except TooLittleData as reason:
            click.echo(f"{job.task.name}: its row is left out of the report, because {reason}", err=True)
            save_left_out(job.output, str(reason))
            return
        planner.save(job.output)
        shutil.copy(paths.models(seed) / "oracle/oracle.safetensors", job.output)  # as every run has its own


@click.command(cls=Stage)
@click.argument("name")
@click.argument("seed", type=int)
def main(name: str, seed: int) -> None:
    """Learn a planner from the recorded games. Any other entry of `questioners` has nothing to learn."""
    task, params = Task("learn", name, seed), load_params()
    params.check_entry("questioners", name)
    if params.questioners[name].is_planner:
        return long(task, work)
    with short(task):
        shutil.rmtree(task.outputs[0], ignore_errors=True)


if __name__ == "__main__":
    main()
