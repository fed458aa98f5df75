"""The `questioner` stage."""

from dataclasses import asdict, replace
from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.config.plugins import bound
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long
from guesswhat.jobs.tasks import Task
from guesswhat.storage.formats import write_json
from guesswhat.storage.results import save_left_out, why_left_out, writing_played
from guesswhat.storage.timing import timed


def work(job: Job) -> None:
    from guesswhat.data.games.detections import Detections
    from guesswhat.data.games.vocabulary import Vocabulary
    from guesswhat.environment.scoring import score_questioner
    from guesswhat.environment.setup import Setup, asking, guessing
    from guesswhat.models.common.storage import load_model
    from guesswhat.models.oracle import Oracle, new_oracle
    from guesswhat.planner.planning import Planner
    from guesswhat.runtime.device import threads

    params, (_, name, seed) = job.params, job.task
    assert seed is not None
    if reason := why_left_out(paths.run(name, seed)):
        # DVC insists on every output of a stage, so this one gets a time and a file with no games.
        with timed(job.timing), writing_played(job.root / paths.EVALUATION, name, seed):
            save_left_out(job.output, reason)
        return
    player, levels = params.questioners[name], params.evaluate.further_noise(params.game)
    if player.is_planner:
        planner = Planner.load(Vocabulary.load(paths.VOCABULARY), paths.run(name, seed))
        ask, guess = asking(planner), guessing(planner.guesser, planner.vocabulary)
    else:
        ask, guess = bound(player.ask, player.arguments), None
    test = Setup.load(Path(), params, "test", seed, guess, paths.at_home())
    if not params.is_given_detections(name):
        test = replace(test, detections=Detections())
    other = load_model(Oracle, test.vocabulary, paths.OTHER_ORACLE, new_oracle, params.model_plugins)
    with threads(params.rl.threads), timed(job.timing):
        setups = test.on_split("valid"), test, replace(test, oracle=other)
        run = score_questioner(name, ask, player.batch_size, *setups, levels, job.root / paths.EVALUATION)
    write_json(job.output / "score.json", "score", {"run": asdict(run)})


@click.command(cls=Stage)
@click.argument("name")
@click.argument("seed", type=int)
def main(name: str, seed: int) -> None:
    """Play the validation and test games with an entry of `questioners`."""
    long(Task("questioner", name, seed), work)


if __name__ == "__main__":
    main()
