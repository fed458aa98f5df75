"""The `evaluate` stage."""

from itertools import product

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.config.settings import SUPERVISED
from guesswhat.data.games.features import Features
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.evaluation.scoring import Evaluator
from guesswhat.models.common.storage import load_model
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen.search import Search
from guesswhat.runtime.device import pick_device
from guesswhat.selfplay.players import Players
from guesswhat.storage.results import Results
from stages.common.resuming import resuming
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Play the validation and test games with the supervised agent and with every run."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    device, features = pick_device(params.device), Features.load(paths.FEATURES)
    search = Search.of(params.evaluate, params.game)
    other = load_model(Oracle, vocabulary, paths.OTHER_ORACLE).to(device)
    evaluator = Evaluator(paths.GAMES, vocabulary, features, params.game, device, search, other)
    pretrained = Players.load(vocabulary, paths.ORACLE, paths.QGEN, paths.GUESSER, params.model_plugins).to(
        device
    )
    with resuming("evaluate", device) as checkpoints:
        runs = [evaluator.score(pretrained, SUPERVISED, params.qgen.seed, paths.EVALUATION, checkpoints)]
        for method, seed in product(params.methods, params.seeds):
            run = paths.run(method, seed)
            players = Players.load(vocabulary, paths.ORACLE, run, run, params.model_plugins)
            decoding = params.methods[method].decoding
            runs.append(
                evaluator.score(players.to(device), method, seed, paths.EVALUATION, checkpoints, decoding)
            )
        Results(
            runs,
            evaluator.score_models(pretrained),
            features.recipe["backbone"],
            evaluator.confusion(pretrained),
            evaluator.describe_new_objects(),
            search.beam,
        ).save(paths.EVALUATION)


if __name__ == "__main__":
    main()
