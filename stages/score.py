"""Play the validation and test games with a run of RL, or with a seed's supervised agent."""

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
    team = QGenTeam(
        oracle=players.oracle,
        rules=replace(rules, decoding=rules.decoding.plus(settings["decoding"])),  # with the method's own
        qgen=players.qgen,
        guesser=players.guesser,
        features=project.features,
        device=device,
        search=Search.of(evaluate, rules),
    )
    other_oracle = project.other_oracle().to(device)
    scorer = Scorer(project.games, project.vocabulary, seed, project.crops)
    with threads(settings["rl.threads"]), timed(attempt.timing, gpu_name(device)):
        run = scorer.score(team, name, attempt.output / PLAYED, other_oracle, evaluate.further_noise(rules))
        score = {"run": asdict(run)}
        if name == SUPERVISED:
            score["shared"] = describe_pretraining(scorer, team)  # what holds for all the seed's methods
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
