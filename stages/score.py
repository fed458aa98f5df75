"""Score an agent on the validation and test games: one run of RL, or one seed's supervised agent.

The *supervised agent* is the pretrained QGen and Guesser, before any RL. Its scoring is the stage
`supervised`. The scoring of an RL run is part of the stage `rl`.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

from dataclasses import asdict, replace

import click

from guesswhat.config.settings import SUPERVISED
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand, run_stage
from guesswhat.storage.formats import write_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.results import PLAYED
from guesswhat.storage.timing import timed


def work(attempt: Attempt) -> None:
    """Score one seed's QGen and Guesser, and write score.json and the test games as they were played."""
    from guesswhat.agent.project import Project
    from guesswhat.device import gpu_name, threads
    from guesswhat.evaluation.pretrained import describe_pretraining
    from guesswhat.evaluation.scoring import Scorer
    from guesswhat.evaluation.teams import QGenTeam
    from guesswhat.models.beam_search import Search

    settings = attempt.settings
    name = settings["name"]
    seed = settings["seed"]
    evaluate = settings["evaluate"]
    rules = evaluate.applied_to(settings["game"])
    device = attempt.device()

    project = Project(attempt.project, attempt.plugins)
    players = project.players(name, seed).to(device)
    # A method may add decoding rules of its own, such as no-repeat decoding, to those of the game.
    decoding = rules.decoding.combined_with(settings["decoding"])
    team = QGenTeam(
        oracle=players.oracle,
        rules=replace(rules, decoding=decoding),
        qgen=players.qgen,
        guesser=players.guesser,
        features=project.features,
        device=device,
        search=Search.of(evaluate, rules),  # the settings of the beam search
    )

    # The games are also played with an Oracle that no agent has trained with, and with other levels of noise
    # in the answers, to see how well the success holds up.
    other_oracle = project.other_oracle().to(device)
    scorer = Scorer(project.games, project.vocabulary, seed, project.crops, evaluate.games)
    with threads(settings["rl.threads"]), timed(attempt.timing, gpu_name(device)):
        run = scorer.score(team, name, attempt.output / PLAYED, other_oracle, evaluate.further_noise(rules))
        score = {"run": asdict(run)}
        if name == SUPERVISED:
            # Measures that all methods share, such as the Oracle's accuracy, are stored with this score only.
            score["shared"] = describe_pretraining(scorer, team)
    write_json(attempt.output / "score.json", "score", score)


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int, required=False)
def main(method: str, seed: int | None) -> None:
    """Score the run of METHOD with SEED, or with every seed. METHOD can also be `supervised`."""
    job = Job(SUPERVISED, seed=seed) if method == SUPERVISED else Job("score", method, seed)
    if seed is None:
        run_stage(job.stage)
    else:
        run_job_by_hand(job)


if __name__ == "__main__":
    main()
