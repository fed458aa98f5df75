"""Gather the dialogues that a method's `start_from` names. This job is part of the stage `rl`.

Either they are read from the user's file, or an entry of `questioners` plays them on the training games.
start.py then fine-tunes QGen on them.

For each job without a stored result, the pipeline imports this script by its name, and calls `work` with an
`Attempt`: the job's settings, a folder with its inputs, and its output path. See stages/__init__.py.
"""

import click

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import Game
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand
from guesswhat.storage.keys.job import Job
from guesswhat.storage.results import refuse_left_out


def work(attempt: Attempt) -> None:
    """Write the dialogues into the folder `attempt.output`, as a table of games."""
    from guesswhat.data.sampling import spread_sample
    from guesswhat.data.sources.start_file import read_start_file
    from guesswhat.data.table import write_table

    limit = attempt.settings["fine_tune.games"]
    if "questioner" in attempt.settings:
        source = "its questioner"
        games = _play(attempt, limit)
    else:
        [file] = attempt.recipe.users_files
        source = file.path
        games = read_start_file(paths.path_in_users_project(file.path), attempt.project / paths.GAMES)
        if games and limit:
            games = [games[row] for row in spread_sample([game.picture.id for game in games], limit)]

    if not any(game.status == "success" and game.questions for game in games):
        raise GuessWhatError(
            f"methods.{attempt.job.method}.start_from: QGen learns from games that were won after at least "
            f"one question, and {source} has none among {len(games)} games"
        )
    write_table(attempt.output / paths.DIALOGUES_FILE, games)


def _play(attempt: Attempt, limit: int | None) -> list[Game]:
    """Have the questioner play the training games, or `limit` of them."""
    import torch

    from guesswhat.agent.project import Project
    from guesswhat.agent.text_team import questioner_team
    from guesswhat.data.detections import Detections
    from guesswhat.data.sources.layouts import as_played
    from guesswhat.device import threads
    from guesswhat.evaluation.scoring import Scorer
    from guesswhat.jobs.checkpointing import resuming

    settings = attempt.settings
    project = Project(attempt.project, attempt.plugins)
    planner_folder = project.folder / attempt.job._replace(kind="start_planner").output
    refuse_left_out(planner_folder, f"methods.{attempt.job.method}.start_from: the planner")
    # Empty unless this questioner is given detections.
    detections = Detections.read(
        project.folder / attempt.job._replace(kind="start_detect").output / paths.DETECTIONS.name
    )

    games: list[Game] = []
    with resuming(attempt, torch.device("cpu")) as checkpoints, threads(1):
        team = questioner_team(
            project,
            settings["seed"],
            settings["game"],
            settings["questioner"],
            planner_folder=planner_folder,
            detections=detections.found,
            checkpoints=checkpoints,
            stop_at=None,
        )
        scorer = Scorer(project.games, project.vocabulary, settings["seed"], project.crops, limit)
        for played in scorer.play(team, "train"):
            games += map(as_played, played.chunk.games, played.dialogues, played.guesses.tolist())
    return games


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int)
def main(method: str, seed: int) -> None:
    """Gather the dialogues that METHOD starts from, with SEED."""
    run_job_by_hand(Job("dialogues", method, seed))


if __name__ == "__main__":
    main()
