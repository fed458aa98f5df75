"""Train a planner on the dataset's games. This job is part of the stage `questioner`.

The *planner* asks questions in QGen's place, and needs no RL. From the questions in the training games, it
picks the one whose answer it expects to reveal most about the target. There is one job for each entry under
`questioners` in params.yaml and each seed. The training itself is in guesswhat/training/planner.py.
A method that starts from the planner's dialogues has the same job, under the name `start_planner`.

For each job without a stored result, the pipeline imports this script by its name, and calls `work` with an
`Attempt`: the job's settings, a folder with its inputs, and its output path. See stages/__init__.py.
"""

import shutil

import click

from guesswhat.config import paths
from guesswhat.config.errors import TooLittleData
from guesswhat.config.settings import GameSettings
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand
from guesswhat.storage.keys.job import Job
from guesswhat.storage.results import save_left_out


def work(attempt: Attempt) -> None:
    """Train one planner, and save it in the folder `attempt.output`."""
    if not attempt.settings:  # the entry is a user's own function, which has nothing to learn
        attempt.output.mkdir()  # every job must write an output
        return

    # These imports load torch, which takes seconds. A stage with nothing to do never gets here.
    import torch

    from guesswhat.agent.project import Project
    from guesswhat.data.tensors import Games
    from guesswhat.device import threads
    from guesswhat.jobs.checkpointing import resuming
    from guesswhat.models.guesser import BeliefGuesser
    from guesswhat.training.planner import learn_planner

    seed = attempt.settings["seed"]
    rules = GameSettings(
        max_words=attempt.settings["game.max_words"], oracle_noise=attempt.settings["game.oracle_noise"]
    )
    project = Project(attempt.project)
    # The belief Guesser updates a probability for each object after every answer. The planner's model of the
    # answers starts from it.
    belief = project.guesser(seed, "belief")
    assert isinstance(belief, BeliefGuesser)
    with resuming(attempt, torch.device("cpu")) as checkpoints, threads(1):
        train = Games.load(project.games, "train", project.vocabulary)
        valid = Games.load(project.games, "valid", project.vocabulary)
        for_teachers = (
            Games.load_for_oracle(project.games, "train", project.vocabulary),
            Games.load_for_oracle(project.games, "valid", project.vocabulary),
        )
        try:
            planner = learn_planner(
                train,
                valid,
                project.vocabulary,
                belief,
                seed=seed,
                checkpoints=checkpoints,
                rules=rules,
                for_teachers=for_teachers,
            )
        except TooLittleData as reason:  # not a failure: the other methods can still be trained and reported
            click.echo(f"{attempt.job.name}: its row is left out of the report, because {reason}", err=True)
            save_left_out(attempt.output, str(reason))
            return
        planner.save(attempt.output)
        # Like the folder of an RL run, the planner's folder holds a copy of its Oracle, so it can play alone.
        shutil.copy(project.folder / paths.models_folder(seed) / "oracle/oracle.safetensors", attempt.output)


@click.command(cls=Stage)
@click.argument("name")
@click.argument("seed", type=int)
def main(name: str, seed: int) -> None:
    """Learn the planner NAME with SEED."""
    run_job_by_hand(Job("learn", name, seed))


if __name__ == "__main__":
    main()
