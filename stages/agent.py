"""The `agent` stage."""

from dataclasses import asdict

import click

from guesswhat.curve import Curve
from guesswhat.data.features import Features
from guesswhat.data.games import Games
from guesswhat.data.provenance import describe_data
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.device import pick_device
from guesswhat.export import export_agent
from guesswhat.formats import read_json
from guesswhat.models.search import Search
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.engine import Engine
from guesswhat.selfplay.players import Players
from stages import paths
from stages.params import load_params
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Export the run of `method` that is best on validation."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    valid = {seed: Curve.load(paths.run(params.method, seed)).best["valid_success"] for seed in params.seeds}
    seed, device = max(valid, key=valid.__getitem__), pick_device(params.device)
    run, method = paths.run(params.method, seed), params.methods[params.method]
    players, features = Players.load(vocabulary, paths.ORACLE, run, run), Features.load(paths.FEATURES)
    engine = Engine(players.to(device), params.game, search=Search.of(params.evaluate, params.game))
    won = engine.play(Batch.of(Games.load(paths.GAMES, "test", vocabulary), features, device)).won
    summary = read_json(paths.SUMMARY, "summary")
    train, test = summary["splits"]["train"], summary["splits"]["test"]
    card = {
        "method": params.method,
        "seed": seed,
        "valid_success": valid[seed],
        "scores": {"games": len(won), "success": 100 * int(won.sum()) / len(won), "chance": test["chance"]},
        "source": summary["source"],
        "data": describe_data(summary, params.data.label),
        "training": {"games": train["games"], "pictures": train["pictures"], "sha256": summary["sha256"]},
        "features": features.recipe,
        "game": asdict(params.game),
        "evaluate": asdict(params.evaluate),
        "settings": {"method": asdict(method), "rl": asdict(params.rl)}
        | {player.role: asdict(player.settings) for player in players},
    }
    export_agent(card, vocabulary, players, params.features_at_home, paths.AGENT)


if __name__ == "__main__":
    main()
