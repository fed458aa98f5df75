"""The `agent` stage."""

from dataclasses import asdict

import click

from guesswhat.agent import Agent
from guesswhat.curve import Curve
from guesswhat.data.features import Features
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.formats import read_json
from guesswhat.selfplay.players import Players
from stages import paths
from stages.params import load_params
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Export the run of `method` that is best on validation."""
    params, vocabulary = load_params(), Vocabulary.load(paths.VOCABULARY)
    success = {
        seed: Curve.load(paths.run(params.method, seed)).best["valid_success"] for seed in params.seeds
    }
    seed = max(success, key=success.__getitem__)
    card = {
        "method": params.method,
        "seed": seed,
        "valid_success": success[seed],
        "source": read_json(paths.SUMMARY, "summary")["source"],
        "features": Features.load(paths.FEATURES).recipe,
        "game": asdict(params.game),
        "evaluate": asdict(params.evaluate),
    }
    run = paths.run(params.method, seed)
    Agent(card, vocabulary, Players.load(vocabulary, paths.ORACLE, run, run)).save(paths.AGENT)


if __name__ == "__main__":
    main()
