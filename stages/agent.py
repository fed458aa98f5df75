"""The stage `agent`: export the best run to data/agent, the folder that `guesswhat.load_agent` opens.

The setting `method` in params.yaml names a method or a questioner, which has one run for each seed. The best
of those runs on the validation games is exported, with a *model card* that says how it was made.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

import os
from dataclasses import asdict

import click

from guesswhat.config import paths
from guesswhat.config.settings import rules_of
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import UNDER_LAUNCHER, Stage, run_stage
from guesswhat.report.terminal import agent_line
from guesswhat.storage.curve import Curve, merit
from guesswhat.storage.formats import read_json
from guesswhat.storage.results import refuse_left_out


def work(attempt: Attempt) -> None:
    """Choose the seed by its validation score, describe that run in a card, and export it."""
    from guesswhat.agent.export import export_agent
    from guesswhat.agent.players import load_players
    from guesswhat.agent.project import Project
    from guesswhat.data.published import describe_data
    from guesswhat.models.base import Model
    from guesswhat.models.saving import stored_settings
    from guesswhat.storage.tensorfile import read_header

    settings = attempt.settings
    name = settings["name"]
    method = settings["method"]  # the settings of an RL method; None if `name` is an entry of `questioners`
    project = Project(attempt.project, attempt.plugins)

    scores = {}  # by seed
    for seed in settings["seeds"]:
        folder = project.folder / paths.score_folder(name, seed)
        # A planner has no score if there were too few games to train it.
        refuse_left_out(folder, f"{paths.PARAMS}: method: {name}")
        scores[seed] = read_json(folder / "score.json", "score")["run"]
    # An RL run's validation measures are in its learning curve, and a questioner's are among its scores.
    if method:
        validation = {seed: Curve.load(project.folder / paths.run_folder(name, seed)).best for seed in scores}
        trained_with = {"method": asdict(method), "rl": asdict(settings["rl"])}
        decoding = rules_of(method, settings["game"]).decoding
    else:
        validation = scores
        trained_with = {"questioner": asdict(settings["questioner"])}
        decoding = settings["questioner"].decoding
    best_seed = max(validation, key=lambda seed: merit(validation[seed]))

    players, _ = load_players(project.vocabulary, project.model_folders(name, best_seed), project.plugins)
    for player in players:
        if isinstance(player, Model):  # a neural network, as opposed to the planner
            trained_with[player.role] = stored_settings(player, decoding)
    summary = read_json(project.folder / paths.SUMMARY, "summary")  # of the prepared games
    train = summary["splits"]["train"]
    test = summary["splits"]["test"]
    score = scores[best_seed]
    card = {
        "method": name,
        "seed": best_seed,
        "valid_success": validation[best_seed]["valid_success"],
        "scores": {"games": score["games"], "success": score["success"], "chance": test["chance"]},
        "source": summary["source"],
        "data": describe_data(summary, settings["data.label"], settings["game"].oracle_noise),
        "training": {"games": train["games"], "pictures": train["pictures"], "sha256": summary["sha256"]},
        "has_met_unknown_words": project.has_met_unknown_words,
        "is_given_detections": settings["is given detections"],
        "features": read_header(project.folder / paths.FEATURES, "features"),
        "game": asdict(settings["game"]),
        "evaluate": asdict(settings["evaluate"]),
        "settings": trained_with,
        "detector": settings["features.detector"],
    }
    export_agent(card, project.vocabulary, players, project.folder, attempt.output, decoding=decoding)


@click.command(cls=Stage)
def main() -> None:
    """Export the run of `method` that is best on validation."""
    run_stage("agent")
    if UNDER_LAUNCHER not in os.environ:  # `guesswhat run` prints its own closing lines
        click.echo(agent_line())


if __name__ == "__main__":
    main()
