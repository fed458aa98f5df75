"""The stage `rl`: train QGen and the Guesser by self-play, starting from the pretrained models.

One *job* of this stage trains one method (an entry under `methods` in params.yaml) with one seed:

    python -m stages.rl dynamic 0

This script only loads the inputs and saves the outputs. The training is in guesswhat/training/trainer.py.

For each job without a stored result, the pipeline imports this script by its name, and calls `work` with an
`Attempt`: the job's settings, a folder with its inputs, and its output path. See stages/__init__.py.
"""

from collections.abc import Iterator

import click

from guesswhat.config import paths
from guesswhat.config.settings import SUPERVISED
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand, run_stage
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import Job


def work(attempt: Attempt) -> Iterator[None]:
    """Do one run, and yield after each update, so that several runs can take turns on one GPU."""
    # These imports load torch, which takes seconds. A stage with nothing to do never gets here.
    from guesswhat.agent.project import Project
    from guesswhat.data.published import is_real_set, published_curve
    from guesswhat.data.tensors import Games
    from guesswhat.device import set_threads
    from guesswhat.game.batch import Batch
    from guesswhat.jobs.checkpointing import resuming
    from guesswhat.models.saving import save_model
    from guesswhat.training.trainer import Trainer, TrainerSettings, one_game_per_picture

    settings = TrainerSettings(
        method=attempt.settings["method"],
        rules=attempt.settings["game"],
        rl=attempt.settings["rl"],
        seed=attempt.settings["seed"],
    )
    device = attempt.device()

    # Load this seed's pretrained Oracle, QGen and Guesser. A method may ask for another kind of Guesser.
    project = Project(attempt.project, attempt.plugins)
    vocabulary = project.vocabulary
    guesser_name = settings.method.guesser or "guesser"
    players = project.players(SUPERVISED, settings.seed, guesser_name)
    earlier_games = 0
    if settings.method.start_from:  # the job `start` has fine-tuned QGen on further dialogues
        start = attempt.job._replace(kind="start")
        players = players._replace(qgen=project.qgen(start))
        earlier_games = int(Curve.load(project.checked_path(start)).best["games"])
    players.to(device)

    # Load the games. Training draws its own targets, and validation keeps the dataset's targets.
    def load_games(split: str) -> Games:
        return Games.load(project.games, split, vocabulary, project.crops)

    train = one_game_per_picture(load_games("train"), project.features, device)
    valid = Batch.of(load_games("valid"), project.features, device, settings.seed)

    # On the real GuessWhat?! games, the log shows the authors' validation success beside ours.
    summary = read_json(project.folder / paths.SUMMARY, "summary")
    published = published_curve(attempt.job.method) if is_real_set(summary) else None

    set_threads(settings.rl.threads)
    with resuming(attempt, device) as checkpoints:  # an interrupted job resumes from its last epoch
        trainer = Trainer(
            players,
            settings,
            train=train,
            valid=valid,
            checkpoints=checkpoints,
            vocabulary=vocabulary,
            name=attempt.job.name,
            published=published,
            earlier_games=earlier_games,
        )
        yield from trainer.steps()

        # The players now have the weights of the best epoch.
        for player in players:
            save_model(player, vocabulary, attempt.output, settings.rules.decoding)
        trainer.curve.save(attempt.output)


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int, required=False)
def main(method: str, seed: int | None) -> None:
    """Train the run of METHOD with SEED. Without a seed, train and score the runs of every seed."""
    if seed is None:
        run_stage(f"rl@{method}")
    else:
        run_job_by_hand(Job("rl", method, seed))


if __name__ == "__main__":
    main()
