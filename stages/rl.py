"""Train QGen and the Guesser by self-play."""

from collections.abc import Iterator

import click

from guesswhat.config import paths
from guesswhat.config.settings import SUPERVISED
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_by_hand, make_stage
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.job import Job


def work(attempt: Attempt) -> Iterator[None]:
    """Do one run. It yields after each step, so that several runs can take turns on one GPU."""
    from guesswhat.agent.project import Project
    from guesswhat.data.published import is_real_set, published_curve
    from guesswhat.data.tensors import Games
    from guesswhat.device import set_threads
    from guesswhat.game.batch import Batch
    from guesswhat.jobs.checkpointing import resuming
    from guesswhat.models.saving import save_model
    from guesswhat.training.trainer import one_game_a_picture, train_rl

    method = attempt.settings["method"]
    rules = attempt.settings["game"]
    settings = attempt.settings["rl"]
    seed = attempt.settings["seed"]
    device = attempt.device()

    project = Project(attempt.project, attempt.plugins)
    vocabulary = project.vocabulary
    players = project.players(SUPERVISED, seed, method.guesser or "guesser").to(device)

    def games(split: str) -> Games:
        return Games.load(project.games, split, vocabulary, project.crops)

    pictures = one_game_a_picture(games("train"), project.features, device)
    valid = Batch.of(games("valid"), project.features, device, seed)
    summary = read_json(project.folder / paths.SUMMARY, "summary")
    published = published_curve(attempt.job.method) if is_real_set(summary) else None  # only for the log

    curve = Curve()
    set_threads(settings.threads)
    with resuming(attempt, device) as checkpoints:
        yield from train_rl(
            players,
            pictures,
            valid,
            method,
            rules,
            settings,
            seed,
            curve,
            name=attempt.job.name,
            checkpoints=checkpoints,
            published=published,
            vocabulary=vocabulary,
        )
        for player in players:
            save_model(player, vocabulary, attempt.output, rules.decoding)
        curve.save(attempt.output)


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int, required=False)
def main(method: str, seed: int | None) -> None:
    """Train the run of METHOD with SEED. Without a seed, train and score the runs of every seed."""
    if seed is None:
        make_stage(f"rl@{method}")
    else:
        make_by_hand(Job("rl", method, seed))


if __name__ == "__main__":
    main()
