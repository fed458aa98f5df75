"""Supply `guesswhat play` with a trained project's test pictures, and with all its runs.

The page and the terminal get their pictures and agents from an `Arena` (arena.py). That base class has only
the *exported* agent, which the pipeline has copied to `data/agent`; `self.method` and `self.seed` are that
agent's. The subclass here adds every *run*, that is, each method with each seed. It also adds a *scene* to
play on for each test picture. A scene is stored as one of the picture's recorded games, which lists its
objects.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import torch
from PIL import Image

from guesswhat.agent.agent import Agent, SeenPicture
from guesswhat.agent.pictures import ProjectPictures
from guesswhat.agent.players import TextPlayers, load_players
from guesswhat.agent.project import Project
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_stored_params
from guesswhat.config.settings import SUPERVISED, DecodingSettings
from guesswhat.data.table import one_row_per_picture, read_chunks, read_table, split_path, to_games
from guesswhat.game.text import as_objects, candidates
from guesswhat.play.arena import Arena, Playable
from guesswhat.play.photos import NO_CATEGORY_ID, Photo, as_preview
from guesswhat.storage.keys.job import AGENT as EXPORT_JOB
from guesswhat.storage.results import Results

log = logging.getLogger(__name__)

_RUNS_IN_MEMORY = 8


class TrainedProject(Arena):
    """All that can be played in the project in `folder`. Finished games are added to the file `saved`.

    If there are `photos`, they take the place of the test pictures.
    """

    def __init__(self, folder: Path, saved: Path, photos: Sequence[Path] = ()) -> None:
        exported_agent = Agent.load(folder / paths.AGENT, named_plugins(folder))
        super().__init__(exported_agent, saved, photos)
        project = Project.open(folder)
        # The exported agent will be given the project's image features, so it must not be out of date.
        try:
            project.checked_path(EXPORT_JOB)  # this raises an error if it is
        except GuessWhatError as error:
            raise GuessWhatError(
                f"{error}. To use the exported agent anyway, run `guesswhat play --agent {paths.AGENT}`"
            ) from None
        if not photos:
            games = to_games(read_table(split_path(project.games, "test")))
            rows = one_row_per_picture([game.picture.id for game in games])
            self.scenes = [games[row] for row in sorted(rows)]  # numbered in the order of the file
        self.pictures = ProjectPictures(folder)
        self._project = project
        self._features = project.features
        self._crops = project.crops
        self._detections = project.detections.found  # what the object detector found, by picture id
        self._cached_run = lru_cache(_RUNS_IN_MEMORY)(self._load_run)
        self._offer_trained_runs()

    def _offer_trained_runs(self) -> None:
        """Add each trained method to `self.seeds`, unless its first run is out of date or damaged."""
        for method, seeds in _stored_runs(self._project).items():
            try:
                first_run = self.run(method, seeds[0])  # this raises an error if the run cannot be loaded
            except GuessWhatError as error:
                log.warning("%s is left out: %s", method, error)
                continue
            if isinstance(first_run.players, TextPlayers):
                self.planners.add(method)
            # The exported agent's seed stays on offer, even if it is not among the stored runs.
            exported = [seed for seed in self.seeds.get(method, []) if seed not in seeds]
            self.seeds[method] = seeds + exported

    def run(self, method: str, seed: int) -> Agent:
        return self._cached_run(method, seed)

    def _load_run(self, method: str, seed: int) -> Agent:
        """Return a copy of the exported agent with this run's players in it.

        All runs thus share the exported agent's image network and detector, which are loaded only once.
        """
        if (method, seed) == (self.method, self.seed):
            return self.agent
        project = self._project
        folders = project.model_folders(method, seed)
        players, run_decoding = load_players(self.vocabulary, folders, project.plugins)
        # The planner may be shown the detections. An agent's `card`, its dict of facts, says whether it is.
        if project.has_params:
            is_given_detections = project.params.is_given_detections(method)
        else:
            # Without params.yaml, assume that detections were stored because the questioner needs them.
            is_given_detections = bool(self._detections)
        card = self.agent.card | {"is_given_detections": is_given_detections}
        # The run plays by its own rules of decoding, such as a ban on repeated questions, and by those under
        # `game` in params.yaml. The card has the latter, without the exported agent's own.
        project_decoding = DecodingSettings(**self.agent.card["game"].get("decoding", {}))
        return replace(
            self.agent, card=card, players=players, decoding=project_decoding.combined_with(run_decoding)
        )

    def preview(self, scene: Playable) -> bytes:
        """Return the picture as a JPEG, or a grey square if its file is missing.

        A project whose agents use no image features can be trained without the picture files.
        """
        if isinstance(scene, Photo):
            return super().preview(scene)
        if scene.picture in self.pictures:
            return as_preview(self.pictures.open_reduced(scene.picture))
        return as_preview(Image.new("RGB", (8, 8), "#eeeeee"))

    def see(self, scene: Playable) -> SeenPicture:
        """Return the scene as the models' inputs. For a test picture, the project has them stored."""
        if isinstance(scene, Photo):
            return super().see(scene)
        picture = scene.picture
        categories_and_boxes = candidates(scene.objects)
        crops = self._crops.of(scene) if self._crops else None
        return SeenPicture(
            candidates=categories_and_boxes,
            objects=as_objects(categories_and_boxes, picture.size, self.vocabulary, crops),
            # These are functions, so that only what the run needs is looked up.
            image=partial(self.pictures.open, picture),
            image_features=partial(self._features.of, torch.tensor([picture.id])),
            detections=lambda: self._detections.get(picture.id, ()),
        )

    def oracle_questions(self) -> Sequence[str]:
        return self._project.oracle_questions

    def category_id(self, category: str) -> int:
        return self._category_ids.get(category, NO_CATEGORY_ID)

    @cached_property
    def _category_ids(self) -> dict[str, int]:
        """The dataset's id of each category. If the splits disagree, the test split's id is taken."""
        ids: dict[str, int] = {}
        for split in ("test", "valid", "train"):
            for chunk in read_chunks(split_path(self._project.games, split), ["objects"]):
                objects = pa.Table.from_struct_array(pc.list_flatten(chunk["objects"]))
                categories = objects.group_by("category").aggregate([("category_id", "min")])
                for row in categories.to_pylist():
                    ids.setdefault(row["category"], row["category_id_min"])
        return ids


def named_plugins(folder: Path) -> list[str]:
    """Return the user's model classes that params.yaml names. A saved model may import no other code.

    If the folder has no usable params.yaml, return none, since an exported agent can play without a project.
    """
    try:
        return load_stored_params(folder).model_plugins
    except GuessWhatError:
        return []


def _stored_runs(project: Project) -> dict[str, list[int]]:
    """Return the seeds of each method that has been trained. The order is the report's, if there is one."""
    # The method `supervised` is the pretrained models, which lie in data/models and not in data/runs.
    # Early releases had one set of them, which served every seed, and had no folder for a seed.
    pretrained_seeds = project.pretrained_seeds or [0]
    runs = [(SUPERVISED, seed) for seed in pretrained_seeds]
    trained = []
    for file in (project.folder / paths.RUNS).glob("*/*/guesser.safetensors"):
        method, seed_name = file.parts[-3:-1]
        if seed_name.isdigit():
            trained.append((method, int(seed_name)))
    runs += sorted(trained)

    # When a method is deleted from params.yaml, DVC leaves its runs on the disk. So if there are scores, only
    # the runs that were scored are kept.
    evaluation = project.folder / paths.EVALUATION
    if (evaluation / "scores.json").exists():
        scored = [(run.method, run.seed) for run in Results.load(evaluation).runs]
        runs = [(method, seed) for method, seed in scored if method == SUPERVISED or (method, seed) in runs]

    seeds = defaultdict(list)
    for method, seed in runs:
        seeds[method].append(seed)
    return seeds
