"""The `agent` stage."""

from dataclasses import asdict

import click

from guesswhat.agent.export import export_agent
from guesswhat.config import paths
from guesswhat.config.settings import rules_of
from guesswhat.data.games.table import has_unknown_words
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.provenance.published import describe_data
from guesswhat.game.players import Players
from guesswhat.jobs.stage import Stage, short
from guesswhat.jobs.tasks import AGENT
from guesswhat.models.common.storage import stored_settings
from guesswhat.storage.curve import Curve, merit
from guesswhat.storage.formats import read_json
from guesswhat.storage.tensorfile import read_header


@click.command(cls=Stage)
def main() -> None:
    """Export the run of `method` that is best on validation."""
    with short(AGENT) as params:
        name, vocabulary = params.method, Vocabulary.load(paths.VOCABULARY)
        best = {seed: Curve.load(paths.run(name, seed)).best for seed in params.seeds}
        seed, method = max(best, key=lambda seed: merit(best[seed])), params.methods[name]
        players = Players.of_run(vocabulary, paths.run(name, seed), params.model_plugins)
        decoding, summary = rules_of(method, params.game).decoding, read_json(paths.SUMMARY, "summary")
        success = read_json(paths.score(name, seed) / "score.json", "score")["run"]["success"]
        train, test = summary["splits"]["train"], summary["splits"]["test"]
        card = {
            "method": name,
            "seed": seed,
            "valid_success": best[seed]["valid_success"],
            "scores": {"games": test["games"], "success": success, "chance": test["chance"]},
            "source": summary["source"],
            "data": describe_data(summary, params.data.label, params.game.oracle_noise),
            "training": {"games": train["games"], "pictures": train["pictures"], "sha256": summary["sha256"]},
            "has_met_unknown_words": has_unknown_words(paths.GAMES, vocabulary.words),
            "features": read_header(paths.FEATURES, "features"),
            "game": asdict(params.game),
            "evaluate": asdict(params.evaluate),
            "settings": {"method": asdict(method), "rl": asdict(params.rl)}
            | {player.role: stored_settings(player, decoding) for player in players},
        }
        export_agent(card, vocabulary, players, params.features_at_home, paths.AGENT, decoding)


if __name__ == "__main__":
    main()
