"""Load any run of a project as an agent. What the run's folder lacks is taken from the project."""

from collections.abc import Collection
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guesswhat.agent.agent import CARD, Agent, PlannerPlayers, load_team
from guesswhat.agent.project import Project
from guesswhat.agent.sight import Sight
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DETECTIONS, SUPERVISED, FeatureSettings
from guesswhat.data.table import has_unknown_words
from guesswhat.models import planner as planning
from guesswhat.storage import layout
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json, sha256
from guesswhat.storage.keys.job import BACKBONE, DETECTOR, FEATURES
from guesswhat.storage.results import why_left_out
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


def load_run(folder: Path, plugins: Collection[str]) -> Agent:
    """`folder` is `data/runs/METHOD/SEED`, or a supervised agent: `data/models/SEED` or `data/models`."""
    root, whole = _project_of(folder)
    project = Project.open(root, plugins)
    method = whole.parent.name if whole.is_relative_to(root / paths.RUNS) else SUPERVISED
    return agent_of(project, method, int(whole.name) if whole.name.isdigit() else project.first_seed)


def agent_of(project: Project, method: str, seed: int) -> Agent:
    params = project.params
    vocabulary = project.vocabulary
    folders = project.model_folders(method, seed)
    players, decoding = load_team(vocabulary, *folders, project.plugins)
    recipe = read_header(project.checked(FEATURES), "features")
    card: dict[str, Any] = {
        "method": method,
        "seed": seed,
        "has_met_unknown_words": has_unknown_words(project.games, vocabulary.words),
        "source": read_json(project.folder / paths.SUMMARY, "summary")["source"],
        "features": recipe,
        "game": asdict(params.game),
        "evaluate": asdict(params.evaluate),
        "detector": recipe.get("detector", params.features.detector),
    }
    if isinstance(players, PlannerPlayers):
        card["is_given_detections"] = params.is_given_detections(method)
    elif method != SUPERVISED:
        card["valid_success"] = Curve.load(folders[1]).best["valid_success"]
    detector = None
    if card.get("is_given_detections") or recipe["backbone"] == DETECTIONS:
        detector = project.checked(DETECTOR)
    backbone = partial(_backbone, project, recipe.get("weights_sha256"))
    sight = Sight(recipe, card["detector"], backbone, detector if detector and detector.exists() else None)
    return Agent(card, vocabulary, sight, players, params.game.decoding.plus(decoding))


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


def _backbone(project: Project, digest: str | None, settings: FeatureSettings, crop_mode: str) -> "Backbone":
    """Load the network that the project's image features came from. An early release kept no copy of it."""
    from guesswhat.data.images.backbones import load_backbone, load_saved_backbone  # slow to import

    if (project.folder / paths.BACKBONE).exists():
        return load_saved_backbone(project.checked(BACKBONE) / paths.BACKBONE.name, settings, crop_mode)
    weights = project.folder / (project.params.features.weights or "")
    if digest and not (weights.is_file() and sha256(weights) == digest):
        raise GuessWhatError(
            f"features.weights: {weights} is not the file that this run's features came from"
        )
    return load_backbone(replace(settings, weights=str(weights) if digest else None), crop_mode=crop_mode)
