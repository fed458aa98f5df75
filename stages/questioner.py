"""Play the validation and test games with an entry of `questioners`: the planner, or a user's function."""

from dataclasses import asdict

import click

from guesswhat.config import paths
from guesswhat.config.plugins import bound
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_job_by_hand, run_stage
from guesswhat.storage.formats import write_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.results import PLAYED, save_left_out, why_left_out, writing_played
from guesswhat.storage.timing import timed


def work(attempt: Attempt) -> None:
    """Score one seed's questioner, and write score.json and the test games as they were played."""
    from guesswhat.agent.pictures import ProjectPictures
    from guesswhat.agent.project import Project
    from guesswhat.agent.scoring import function_guesser, text_team
    from guesswhat.device import threads
    from guesswhat.evaluation.scoring import Scorer
    from guesswhat.game.functions import guess_function
    from guesswhat.game.views import Ask
    from guesswhat.models.planner import Planner

    settings = attempt.settings
    name = settings["name"]
    seed = settings["seed"]
    questioner = settings["questioner"]
    evaluate = settings["evaluate"]
    rules = evaluate.applied_to(settings["game"])
    project = Project(attempt.project, attempt.plugins)

    run_folder = project.folder / paths.run(name, seed)
    reason = why_left_out(run_folder)
    if reason:  # the data was too small to learn this questioner from
        # Every scoring has a time and a file of games, so this one gets a file with none.
        with timed(attempt.timing), writing_played(attempt.output / PLAYED):
            save_left_out(attempt.output, reason)
        return

    ask: Ask
    if questioner.is_planner:
        ask = planner = Planner.load(project.vocabulary, run_folder)
        guess = guess_function(planner.guesser, project.vocabulary)
    else:
        ask = bound(questioner.ask, questioner.arguments)
        guess = None  # the supervised Guesser guesses
    pictures = ProjectPictures(project.folder, project_root=paths.path_in_users_project())
    detections = project.detections.found  # they are among the job's inputs only if it is given them
    team = text_team(
        project,
        seed,
        rules,
        ask=ask,
        guesser=function_guesser(project, seed, guess, pictures, detections),
        batch_size=questioner.batch_size,
        detections=detections,
    )
    other_oracle = project.other_oracle()
    scorer = Scorer(project.games, project.vocabulary, seed, project.crops)
    with threads(settings["rl.threads"]), timed(attempt.timing):
        run = scorer.score(team, name, attempt.output / PLAYED, other_oracle, evaluate.further_noise(rules))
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
