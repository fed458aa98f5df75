"""Play the validation and test games with a run of RL, or with a seed's supervised agent."""

from dataclasses import asdict

import click

from guesswhat.config.settings import SUPERVISED
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_by_hand, make_stage
from guesswhat.storage.formats import write_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.results import PLAYED
from guesswhat.storage.timing import timed


def work(attempt: Attempt) -> None:
    from guesswhat.agent.project import Project
    from guesswhat.device import gpu_name, threads
    from guesswhat.evaluation.scoring import Evaluator
    from guesswhat.models.beam_search import Search

    settings = attempt.settings
    name = settings["name"]
    seed = settings["seed"]
    rules = settings["evaluate"].applied_to(settings["game"])
    device = attempt.device()

    project = Project(attempt.project, attempt.plugins)
    evaluator = Evaluator(
        project.games,
        project.vocabulary,
        project.features,
        rules,
        device,
        search=Search.of(settings["evaluate"], rules),
        other_oracle=project.other_oracle().to(device),
        noise_levels=settings["evaluate"].further_noise(rules),
        crops=project.crops,
    )
    players = project.players(name, seed).to(device)
    with threads(settings["rl.threads"]), timed(attempt.timing, gpu_name(device)):
        run = evaluator.score(players, name, seed, attempt.output / PLAYED, settings["decoding"])
        score = {"run": asdict(run)}
        if name == SUPERVISED:
            score["shared"] = evaluator.describe_pretraining(players)
    write_json(attempt.output / "score.json", "score", score)


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int, required=False)
def main(method: str, seed: int | None) -> None:
    """Score the run of METHOD with SEED, or with every seed. METHOD can also be `supervised`."""
    if seed is None:
        make_stage(SUPERVISED if method == SUPERVISED else f"rl@{method}")
    else:
        make_by_hand(Job(SUPERVISED, seed=seed) if method == SUPERVISED else Job("score", method, seed))


if __name__ == "__main__":
    main()
