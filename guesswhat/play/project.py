"""What a project has to play with: its test pictures, and its runs."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import torch
from PIL import Image

from guesswhat.agent.agent import Agent, Seen, load_team
from guesswhat.agent.project import Project
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_stored_params
from guesswhat.config.settings import SUPERVISED, DecodingSettings
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.sources.source import Source
from guesswhat.data.table import read_table, split_path, to_games
from guesswhat.game.text import as_objects, candidates
from guesswhat.play.arena import Arena, Playable
from guesswhat.play.photos import Photo, as_preview
from guesswhat.storage import layout
from guesswhat.storage.keys.job import AGENT
from guesswhat.storage.results import Results

log = logging.getLogger(__name__)

_RUNS_KEPT = 8  # in memory


class TrainedProject(Arena):
    """Each method's first seed is the report's first. With `photos`, those take the test pictures' place."""

    def __init__(self, folder: Path, saved: Path, photos: Sequence[Path] = ()) -> None:
        super().__init__(Agent.load(folder / paths.AGENT, named_plugins(folder)), saved, photos)
        self._project = project = Project.open(folder)
        try:
            project.checked(AGENT)  # it is about to meet the project's image features
        except GuessWhatError as error:
            raise GuessWhatError(
                f"{error}. `guesswhat play --agent {paths.AGENT}` needs no project"
            ) from None
        if not photos:
            test = to_games(read_table(split_path(project.games, "test")))
            self.scenes = list({game.picture.id: game for game in test}.values())
        self._features = project.features
        self._crops = project.crops
        self._detections = project.detections.found
        self._pictures = PictureFolder(Path(Source.load(layout.acquired(folder), folder).folder))
        self._run = lru_cache(_RUNS_KEPT)(self._load)
        for method, seeds in _runs(folder).items():
            try:
                self._run(method, seeds[0])
            except GuessWhatError as error:
                log.warning("%s is left out: %s", method, error)
            else:
                self.seeds[method] = list(dict.fromkeys([*seeds, *self.seeds.get(method, [])]))

    def _load(self, method: str, seed: int) -> Agent:
        if (method, seed) == (self.method, self.seed):
            return self.agent
        project = self._project
        players, decoding = load_team(self.vocabulary, *project.model_folders(method, seed), project.plugins)
        is_given = (
            project.params.is_given_detections(method) if project.has_params else bool(self._detections)
        )
        card = self.agent.card | {"is_given_detections": is_given}
        for_all = DecodingSettings(**self.agent.card["game"].get("decoding", {}))
        return replace(self.agent, card=card, _players=players, _decoding=for_all.plus(decoding))

    def run(self, method: str, seed: int) -> Agent:
        return self._run(method, seed)

    def preview(self, scene: Playable) -> bytes:
        """A project that plays blind may have no pictures; then the ground is blank."""
        if isinstance(scene, Photo):
            return super().preview(scene)
        if scene.picture.file_name in self._pictures:
            return as_preview(self._pictures.open(scene.picture))
        return as_preview(Image.new("RGB", (8, 8), "#eeeeee"))

    def see(self, scene: Playable) -> Seen:
        if isinstance(scene, Photo):
            return super().see(scene)
        own, picture = candidates(scene.objects), scene.picture
        crops = self._crops.of(scene) if self._crops else None
        objects = as_objects(own, picture.size, self.vocabulary, crops)
        vector = partial(self._features.of, torch.tensor([picture.id]))
        return Seen(own, objects, vector, lambda: self._detections.get(picture.id, ()))


def named_plugins(folder: Path) -> list[str]:
    """Return the models' plug-ins, if this folder is a project. An exported agent can play without one."""
    try:
        return load_stored_params(folder).model_plugins
    except GuessWhatError:
        return []


def _runs(folder: Path) -> dict[str, list[int]]:
    """Return each method's seeds. DVC leaves deleted methods' runs behind, so the scores say which count."""
    models = (folder / paths.RUNS).glob("*/*/guesser.safetensors")
    runs = [
        *((SUPERVISED, seed) for seed in layout.pretrained_seeds(folder) or [0]),
        *sorted((c.parts[-3], int(c.parts[-2])) for c in models if c.parts[-2].isdigit()),
    ]
    if (folder / paths.EVALUATION / "scores.json").exists():
        scored = [(run.method, run.seed) for run in Results.load(folder / paths.EVALUATION).runs]
        runs = [run for run in scored if run in runs or run[0] == SUPERVISED]
    seeds = defaultdict(list)
    for method, seed in runs:
        seeds[method].append(seed)
    return seeds
