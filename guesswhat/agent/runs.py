"""Load any run of a project as an agent. What the run's folder lacks is taken from the project."""

from collections.abc import Collection
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guesswhat.agent.exported import CARD, Agent, PlannerPlayers, load_team
from guesswhat.agent.sight import Sight
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_stored_params
from guesswhat.config.plugins import import_plugin
from guesswhat.config.settings import SUPERVISED, DecodingSettings, FeatureSettings
from guesswhat.data.games.table import has_unknown_words
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.game.players import Players
from guesswhat.planner import planning
from guesswhat.storage import layout
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json, sha256
from guesswhat.storage.results import refuse_left_out, why_left_out
from guesswhat.storage.tensorfile import read_header

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone


def is_run(folder: Path) -> bool:
    return (
        any(folder.glob("*/*/curve.json"))
        or any((folder / name).exists() for name in ("curve.json", "qgen", "replicate.json"))
        or ((folder / planning.FILE).exists() and not (folder / CARD).exists())
        or why_left_out(folder) is not None
    )


def first_seed(project: Path) -> int:
    """Return the first of `seeds` that has been pretrained, or else any seed that has."""
    stored, seeds = layout.pretrained_seeds(project), load_stored_params(project).seeds
    return next((seed for seed in (*seeds, *stored) if seed in stored), seeds[0])


def load_players(
    project: Path, method: str, seed: int, vocabulary: Vocabulary, plugins: Collection[str]
) -> tuple[Players | PlannerPlayers, DecodingSettings]:
    """Return an agent's models, and the rules of decoding that were saved with them."""
    if method == SUPERVISED:
        oracle, qgen, guesser = (layout.pretrained(project, seed) / name for name in Players._fields)
    else:
        qgen = guesser = run = project / paths.run(method, seed)
        refuse_left_out(run, f"{run}: {method}")
        oracle = layout.oracle_of(project, run)
    return load_team(vocabulary, oracle, qgen, guesser, plugins)


def load_run(folder: Path, plugins: Collection[str]) -> Agent:
    """`folder` is `data/runs/METHOD/SEED`, or a supervised agent: `data/models/SEED` or `data/models`."""
    project, whole = _project_of(folder)
    params, vocabulary = load_stored_params(project), Vocabulary.load(project / paths.VOCABULARY)
    for name in plugins:  # from the project, which need not be the working folder
        import_plugin(name, project)
    seed = int(whole.name) if whole.name.isdigit() else first_seed(project)
    method = whole.parent.name if whole.is_relative_to(project / paths.RUNS) else SUPERVISED
    players, decoding = load_players(project, method, seed, vocabulary, plugins)
    card: dict[str, Any] = {"method": method, "seed": seed}
    if isinstance(players, PlannerPlayers):
        card["is_given_detections"] = params.is_given_detections(method)
    elif method != SUPERVISED:
        card["valid_success"] = Curve.load(whole).best["valid_success"]
    card["has_met_unknown_words"] = has_unknown_words(project / paths.GAMES, vocabulary.words)
    card["source"] = read_json(project / paths.SUMMARY, "summary")["source"]
    recipe = read_header(project / paths.FEATURES, "features")
    card |= {"features": recipe, "game": asdict(params.game), "evaluate": asdict(params.evaluate)}
    weights = params.features.weights and str(project / params.features.weights)
    backbone = partial(_backbone, weights, recipe.get("weights_sha256"))
    card["detector"] = detector = recipe.get("detector", params.features.detector)
    return Agent(
        card, vocabulary, Sight(recipe, detector, backbone), players, params.game.decoding.plus(decoding)
    )


def _project_of(folder: Path) -> tuple[Path, Path]:
    """Return the project, and the folder's whole path. The project's `data` may be a link to another disk."""
    for whole in (folder.absolute(), folder.resolve()):
        if whole.match(paths.MODELS.as_posix()):
            return whole.parents[1], whole
        if (
            any(whole.match(f"{each}/*") for each in (paths.MODELS, layout.OLD_REPLICATES))
            and whole.name.isdigit()
        ):
            return whole.parents[2], whole
        if whole.match(f"{paths.RUNS.as_posix()}/*/*") and whole.name.isdigit():
            return whole.parents[3], whole
    raise GuessWhatError(
        f"{folder}: a run needs its project's Oracle and vocabulary, so it must lie in "
        f"{paths.RUNS}/METHOD/SEED. {paths.AGENT} is the folder that can be copied elsewhere"
    )


def _backbone(weights: str | None, digest: str | None, settings: FeatureSettings) -> "Backbone":
    from guesswhat.data.images.backbones import load_backbone  # torchvision takes seconds to import

    if digest and not (weights and Path(weights).is_file() and sha256(Path(weights)) == digest):
        raise GuessWhatError(
            f"features.weights: {weights} is not the file that this run's features came from"
        )
    return load_backbone(replace(settings, weights=weights if digest else None))
