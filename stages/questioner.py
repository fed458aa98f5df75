"""Play the validation and test games with an entry of `questioners`."""

from dataclasses import asdict, replace

import click

from guesswhat.config import paths
from guesswhat.config.plugins import bound
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_by_hand, make_stage
from guesswhat.storage.formats import write_json
from guesswhat.storage.keys.job import Job
from guesswhat.storage.results import PLAYED, save_left_out, why_left_out, writing_played
from guesswhat.storage.timing import timed


def work(attempt: Attempt) -> None:
    from guesswhat.agent.project import Project
    from guesswhat.agent.questioner_scoring import score_questioner
    from guesswhat.agent.setup import Setup, asking, guessing
    from guesswhat.device import threads
    from guesswhat.models.planner import Planner

    settings = attempt.settings
    name = settings["name"]
    seed = settings["seed"]
    player = settings["questioner"]
    project = Project(attempt.project, attempt.plugins)
    learned = project.folder / paths.run(name, seed)
    if reason := why_left_out(learned):
        # Every scoring has a time and a file of games, so this one gets a file with none.
        with timed(attempt.timing), writing_played(attempt.output / PLAYED):
            return save_left_out(attempt.output, reason)

    if player.is_planner:
        planner = Planner.load(project.vocabulary, learned)
        ask = asking(planner)
        guess = guessing(planner.guesser, planner.vocabulary)
    else:
        ask = bound(player.ask, player.arguments)
        guess = None
    rules = settings["evaluate"].applied_to(settings["game"])
    test = Setup.of(project, rules, "test", seed, guess, home=paths.at_home())
    with_other_oracle = replace(test, oracle=project.other_oracle())
    levels = settings["evaluate"].further_noise(rules)
    with threads(settings["rl.threads"]), timed(attempt.timing):
        valid = test.on_split("valid")
        kept = attempt.output / PLAYED
        run = score_questioner(name, ask, player.batch_size, valid, test, with_other_oracle, levels, kept)
    write_json(attempt.output / "score.json", "score", {"run": asdict(run)})


@click.command(cls=Stage)
@click.argument("name")
@click.argument("seed", type=int, required=False)
def main(name: str, seed: int | None) -> None:
    """Score the questioner NAME with SEED, or with every seed. A planner is learned first."""
    if seed is None:
        make_stage(f"questioner@{name}")
    else:
        make_by_hand(Job("questioner", name, seed))


if __name__ == "__main__":
    main()
