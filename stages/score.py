"""The `score` and `supervised` stages."""

from dataclasses import asdict

import click

from guesswhat.config import paths
from guesswhat.jobs.progress import Job
from guesswhat.jobs.stage import Stage, long
from guesswhat.jobs.tasks import scoring
from guesswhat.storage.formats import write_json
from guesswhat.storage.timing import timed


def work(job: Job) -> None:
    from guesswhat.data.games.crops import Crops
    from guesswhat.data.games.features import Features
    from guesswhat.data.games.vocabulary import Vocabulary
    from guesswhat.evaluation.scoring import Evaluator
    from guesswhat.game.players import Players
    from guesswhat.models.common.storage import load_model
    from guesswhat.models.oracle import Oracle, new_oracle
    from guesswhat.models.qgen.search import Search
    from guesswhat.runtime.device import gpu_name, threads

    params, (stage, method, seed), vocabulary = job.params, job.task, Vocabulary.load(paths.VOCABULARY)
    assert seed is not None
    device, rules = job.device(), params.evaluate.applied_to(params.game)
    other = load_model(Oracle, vocabulary, paths.OTHER_ORACLE, new_oracle, params.model_plugins).to(device)
    search, features = Search.of(params.evaluate, rules), Features.load(paths.FEATURES)
    levels = params.evaluate.further_noise(rules)
    evaluator = Evaluator(
        paths.GAMES, vocabulary, features, rules, device, search, other, levels, Crops.load()
    )
    if method:
        players = Players.of_run(vocabulary, paths.run(method, seed), params.model_plugins)
    else:
        players = Players.pretrained(vocabulary, paths.models(seed), params.model_plugins)
    decoding = params.methods[method].decoding if method else None
    with threads(params.rl.threads), timed(job.timing, gpu_name(device)):
        run = evaluator.score(
            players.to(device), method or stage, seed, job.root / paths.EVALUATION, decoding
        )
        shared = {} if method else {"shared": evaluator.describe_pretraining(players)}
    write_json(job.output / "score.json", "score", {"run": asdict(run)} | shared)


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int)
def main(method: str, seed: int) -> None:
    """Play the validation and test games with one run, or with a seed's pretrained agent, `supervised`."""
    long(scoring(method, seed), work)


if __name__ == "__main__":
    main()
