"""The `agent` stage."""

from dataclasses import asdict

import click

from guesswhat.agent.export import export_agent
from guesswhat.agent.exported import load_team
from guesswhat.config import paths
from guesswhat.config.settings import rules_of
from guesswhat.data.games.table import has_unknown_words
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.provenance.published import describe_data
from guesswhat.jobs.stage import Stage, short
from guesswhat.jobs.tasks import AGENT
from guesswhat.models.common.base import Model
from guesswhat.models.common.storage import stored_settings
from guesswhat.storage.curve import Curve, merit
from guesswhat.storage.formats import read_json
from guesswhat.storage.results import refuse_left_out
from guesswhat.storage.tensorfile import read_header


@click.command(cls=Stage)
def main() -> None:
    """Export the run of `method` that is best on validation."""
    with short(AGENT) as params:
        refuse_left_out(
            paths.score(params.method, params.seeds[0]), f"{paths.PARAMS}: method: {params.method}"
        )
        name, vocabulary = params.method, Vocabulary.load(paths.VOCABULARY)
        scores = {
            seed: read_json(paths.score(name, seed) / "score.json", "score")["run"] for seed in params.seeds
        }
        if method := params.methods.get(name):
            best = {seed: Curve.load(paths.run(name, seed)).best for seed in params.seeds}
            settings, decoding = (
                {"method": asdict(method), "rl": asdict(params.rl)},
                rules_of(method, params.game).decoding,
            )
        else:
            best, settings, decoding = scores, {"questioner": asdict(params.questioners[name])}, None
        seed, summary = max(best, key=lambda seed: merit(best[seed])), read_json(paths.SUMMARY, "summary")
        run, success = paths.run(name, seed), scores[seed]["success"]
        players, _ = load_team(vocabulary, run, run, run, params.model_plugins)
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
            "is_given_detections": not method and params.is_given_detections(name),
            "features": read_header(paths.FEATURES, "features"),
            "game": asdict(params.game),
            "evaluate": asdict(params.evaluate),
            "settings": settings
            | {own.role: stored_settings(own, decoding) for own in players if isinstance(own, Model)},
        }
        export_agent(card, vocabulary, players, params.features, paths.BACKBONE, paths.AGENT, decoding)


if __name__ == "__main__":
    main()
