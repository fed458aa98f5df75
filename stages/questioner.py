"""The stage `questioner`: score a player that asks in QGen's place, on the validation and test games.

Such a *questioner* is an entry under `questioners` in params.yaml. It is either the planner, which learn.py
has trained, or a user's function. Both ask in plain text, where QGen writes tokens.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

from dataclasses import asdict

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand, run_stage
from guesswhat.storage.formats import write_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.results import PLAYED, save_left_out, why_left_out, writing_played
from guesswhat.storage.timing import timed


def work(attempt: Attempt) -> None:
    """Score one seed's questioner, and write score.json and the test games as they were played."""
    import torch

    from guesswhat.agent.project import Project
    from guesswhat.agent.text_team import questioner_team
    from guesswhat.device import threads
    from guesswhat.evaluation.scoring import Scorer
    from guesswhat.jobs.checkpointing import resuming

    settings = attempt.settings
    name = settings["name"]
    seed = settings["seed"]
    questioner = settings["questioner"]
    evaluate = settings["evaluate"]
    rules = evaluate.applied_to(settings["game"])
    project = Project(attempt.project, attempt.plugins)

    run_folder = project.folder / paths.run_folder(name, seed)
    reason = why_left_out(run_folder)
    if reason:  # there were too few games to train the planner
        # Later stages expect a timing and a file of played games from every scoring, so the file is empty.
        with timed(attempt.timing), writing_played(attempt.output / PLAYED):
            save_left_out(attempt.output, reason)
        return

    # The test games may also be played with an Oracle that no agent has trained with, and with other levels
    # of noise in the answers, to see how well the success holds up.
    other_oracle = project.other_oracle() if questioner.meets_other_oracle else None
    noise_levels = evaluate.further_noise(rules)
    scorer = Scorer(project.games, project.vocabulary, seed, project.crops, evaluate.games)
    # With these checkpoints, an interrupted scoring resumes after its last finished batch.
    with resuming(attempt, torch.device("cpu")) as checkpoints, threads(settings["rl.threads"]):
        team = questioner_team(
            project,
            seed,
            rules,
            questioner,
            planner_folder=run_folder,
            detections=project.detections.found,  # empty unless this questioner is given detections
            checkpoints=checkpoints,
            stop_at=questioner.decoding.stop_at if questioner.decoding else None,
        )
        run = scorer.score(team, name, attempt.output / PLAYED, other_oracle, noise_levels)
    write_json(attempt.output / "score.json", "score", {"run": asdict(run)})


@click.command(cls=Stage)
@click.argument("name")
@click.argument("seed", type=int, required=False)
def main(name: str, seed: int | None) -> None:
    """Score the questioner NAME with SEED, or with every seed. A planner is learned first."""
    if seed is None:
        run_stage(f"questioner@{name}")
    else:
        run_job_by_hand(Job("questioner", name, seed))


if __name__ == "__main__":
    main()
