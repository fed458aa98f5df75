"""The `agent` stage."""

from dataclasses import asdict

import click
import torch

from guesswhat.agent.export import export_agent
from guesswhat.config import paths
from guesswhat.config.params import Params, load_params
from guesswhat.config.settings import GameSettings, rules_of
from guesswhat.data.games.features import Features
from guesswhat.data.games.table import read_chunks, split_path
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.provenance.description import describe_data
from guesswhat.models.common.storage import stored_settings
from guesswhat.models.qgen.search import Search
from guesswhat.runtime.device import pick_device, threads
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.fast.choice import new_engine
from guesswhat.selfplay.players import Players
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json
from stages.common.home import with_weights_at_home
from stages.common.scores import kept_score
from stages.common.tasks import SCORE, Task
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Export the run of `method` that is best on validation."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    valid = {seed: Curve.load(paths.run(params.method, seed)).best["valid_success"] for seed in params.seeds}
    seed = max(valid, key=valid.__getitem__)
    run, method = paths.run(params.method, seed), params.methods[params.method]
    players = Players.of_run(vocabulary, run, params.model_plugins)
    features = Features.load(paths.FEATURES)
    rules = params.evaluate.applied_to(rules_of(method, params.game))
    if kept := kept_score(Task(SCORE, params.method, seed)):
        success = kept["run"]["success"]
    else:  # `dvc repro agent` needs no other run, and so no `evaluate`
        success = _test_success(params, players, rules, vocabulary, features)
    summary = read_json(paths.SUMMARY, "summary")
    train, test = summary["splits"]["train"], summary["splits"]["test"]
    card = {
        "method": params.method,
        "seed": seed,
        "valid_success": valid[seed],
        "scores": {"games": test["games"], "success": success, "chance": test["chance"]},
        "source": summary["source"],
        "data": describe_data(summary, params.data.label),
        "training": {"games": train["games"], "pictures": train["pictures"], "sha256": summary["sha256"]},
        "features": features.recipe,
        "game": asdict(params.game),
        "evaluate": asdict(params.evaluate),
        "settings": {"method": asdict(method), "rl": asdict(params.rl)}
        | {player.role: stored_settings(player, rules.decoding) for player in players},
    }
    export_agent(
        card, vocabulary, players, with_weights_at_home(params.features), paths.AGENT, rules.decoding
    )


def _test_success(
    params: Params, players: Players, rules: GameSettings, vocabulary: Vocabulary, features: Features
) -> float:
    """Play the test games in the batches of `evaluate`, and on its threads, which decide the rounding."""
    device = pick_device(params.device)
    with threads(params.rl.threads):
        engine = new_engine(players.to(device), rules, search=Search.of(params.evaluate, rules))
        chunks = (
            Games.from_table(table, vocabulary) for table in read_chunks(split_path(paths.GAMES, "test"))
        )
        won = torch.cat([engine.play(Batch.of(games, features, device)).won for games in chunks])
    return 100 * int(won.sum()) / len(won)


if __name__ == "__main__":
    main()
