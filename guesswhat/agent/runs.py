"""Load any run of a project as an agent. A *run* is one method trained with one seed.

An exported agent (see export.py) is a folder that holds all it needs, whereas a run's folder holds only the
models. So the vocabulary, the settings, the image network and the detector are taken from the project.
"""

from collections.abc import Collection
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guesswhat.agent.agent import CARD_FILE, Agent
from guesswhat.agent.players import TextPlayers, load_players
from guesswhat.agent.project import Project
from guesswhat.agent.sight import Sight
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DETECTIONS, SUPERVISED, FeatureSettings
from guesswhat.storage import layout
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import read_json, sha256
from guesswhat.storage.keys.job import BACKBONE, DETECTOR, FEATURES
from guesswhat.storage.results import why_left_out
from guesswhat.storage.tensorfile import read_header

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone


def is_run(folder: Path) -> bool:
    """Tell whether this folder holds a run or pretrained models, as opposed to an exported agent."""
    if (folder / CARD_FILE).exists():
        return False
    markers = [
        "curve.json",  # a run of RL
        "planner.safetensors",  # a run of the planner
        "qgen",  # the pretrained models of one seed
        "replicate.json",  # the same, from an earlier release
        "*/*/curve.json",  # data/models, which holds the pretrained models of all seeds
    ]
    # A run that could not be trained holds only the reason. Loading it will report that reason.
    return any(any(folder.glob(pattern)) for pattern in markers) or why_left_out(folder) is not None


def load_run(folder: Path, plugins: Collection[str]) -> Agent:
    """Load `data/runs/METHOD/SEED`, or the agent before RL: `data/models/SEED` or `data/models`."""
    root, full_path = _find_project(folder)
    project = Project.open(root, plugins)
    method = full_path.parent.name if full_path.is_relative_to(root / paths.RUNS) else SUPERVISED
    seed = int(full_path.name) if full_path.name.isdigit() else project.first_seed
    return agent_of(project, method, seed)


def agent_of(project: Project, method: str, seed: int) -> Agent:
    """Return a run as an agent, with a model card like the one that an exported agent has."""
    params = project.params
    folders = project.model_folders(method, seed)
    players, decoding = load_players(project.vocabulary, folders, project.plugins)
    recipe = read_header(project.checked_path(FEATURES), "features")  # how the image features were made
    card: dict[str, Any] = {
        "method": method,
        "seed": seed,
        "has_met_unknown_words": project.has_met_unknown_words,
        "is_given_detections": isinstance(players, TextPlayers) and params.is_given_detections(method),
        "source": read_json(project.folder / paths.SUMMARY, "summary")["source"],
        "features": recipe,
        "game": asdict(params.game),
        "evaluate": asdict(params.evaluate),
        "detector": recipe.get("detector", params.features.detector),
    }
    run_folder = project.folder / paths.run_folder(method, seed)
    if (run_folder / "curve.json").exists():
        card["valid_success"] = Curve.load(run_folder).best["valid_success"]
    if isinstance(players, TextPlayers):  # the planner follows only the rules of its own entry
        entry = params.questioners.get(method)
        decoding = decoding.combined_with(entry.decoding if entry else None)
    else:  # the project's rules of decoding apply, and so do the run's own
        decoding = params.game.decoding.combined_with(decoding)
    return Agent(card, project.vocabulary, _sight(project, card), players, decoding)


def _find_project(folder: Path) -> tuple[Path, Path]:
    """Return the project's folder, and the full path of the run.

    The path is tried first without resolving symbolic links, because the project's `data` may be a link to
    another disk, and the resolved path would then lie outside the project.
    """
    seed_folders = [paths.MODELS / "*", layout.OLD_SEED_FOLDERS / "*", paths.RUNS / "*/*"]
    for full_path in (folder.absolute(), folder.resolve()):
        patterns = seed_folders if full_path.name.isdigit() else [paths.MODELS]
        for pattern in patterns:
            if full_path.match(pattern.as_posix()):
                root = full_path.parents[len(pattern.parts) - 1]  # the path without the part that matched
                return root, full_path
    raise GuessWhatError(
        f"{folder}: a run needs its project's Oracle and vocabulary, so it must lie in "
        f"{paths.RUNS}/METHOD/SEED. {paths.AGENT} is the folder that can be copied elsewhere"
    )


def _sight(project: Project, card: dict[str, Any]) -> Sight:
    """Return the project's image network and detector, to be loaded on first use."""
    recipe = card["features"]
    saved_detector = None
    if card["is_given_detections"] or recipe["backbone"] == DETECTIONS:
        folder = project.checked_path(DETECTOR)
        saved_detector = folder if folder.exists() else None
    load_backbone = partial(_load_backbone, project, recipe.get("weights_sha256"))
    return Sight(recipe, card["detector"], load_backbone, saved_detector)


def _load_backbone(
    project: Project, weights_sha256: str | None, settings: FeatureSettings, crop_mode: str
) -> "Backbone":
    """Load the network that the project's image features came from."""
    from guesswhat.data.images.backbones import load_backbone, load_saved_backbone  # slow to import

    if (project.folder / paths.BACKBONE).exists():
        return load_saved_backbone(project.checked_path(BACKBONE) / paths.BACKBONE.name, settings, crop_mode)
    # A project from an early release has no copy of the network. If no hash was recorded, its features came
    # from the published weights. Otherwise they came from the user's file, which must still have that hash.
    if not weights_sha256:
        return load_backbone(settings, crop_mode=crop_mode)
    weights = project.folder / (project.params.features.weights or "")
    if not weights.is_file() or sha256(weights) != weights_sha256:
        raise GuessWhatError(
            f"features.weights: {weights} is not the file that this run's features came from"
        )
    return load_backbone(replace(settings, weights=str(weights)), crop_mode=crop_mode)
