"""What a project has to play with: its test pictures, and its runs."""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch
from PIL import Image

from guesswhat.agent.conversation import Conversation
from guesswhat.agent.exported import Agent
from guesswhat.agent.runs import load_players
from guesswhat.agent.text import as_objects, candidates
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_stored_params
from guesswhat.config.settings import SUPERVISED, DecodingSettings
from guesswhat.data.games.features import Features
from guesswhat.data.games.records import Game
from guesswhat.data.games.table import read_table, split_path, to_games
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.provenance.published import SOURCES
from guesswhat.data.sources.source import Source
from guesswhat.game.players import Players
from guesswhat.storage import layout
from guesswhat.storage.results import Results

log = logging.getLogger(__name__)

_RUNS_KEPT = 8  # in memory


class TrainedProject:
    """`method` and `seed` are the exported agent's. `seeds` has each method's, the report's first."""

    def __init__(self, folder: Path, saved: Path) -> None:
        self.saved, self._folder, self._plugins = saved, folder, _named_plugins(folder)
        self._agent = agent = Agent.load(folder / paths.AGENT, self._plugins)
        self.method, self.seed = agent.card["method"], agent.card["seed"]
        self.data = agent.card.get("data", SOURCES[agent.card["source"]])
        self.max_questions, self.vocabulary = agent._rules.max_questions, agent._vocabulary
        test = to_games(read_table(split_path(folder / paths.GAMES, "test")))
        self.scenes = list({game.picture.id: game for game in test}.values())
        self._features = Features.load(folder / paths.FEATURES)
        self._pictures = PictureFolder(Path(Source.load(layout.acquired(folder), folder).folder))
        self._run = lru_cache(_RUNS_KEPT)(self._load)
        self.seeds: dict[str, list[int]] = {self.method: [self.seed]}
        for method, seeds in _runs(folder).items():
            try:
                self._run(method, seeds[0])
            except GuessWhatError as error:
                log.warning("%s is left out: %s", method, error)
            else:
                self.seeds[method] = list(dict.fromkeys([*seeds, *self.seeds.get(method, [])]))

    def _load(self, method: str, seed: int) -> tuple[Players, DecodingSettings]:
        if (method, seed) == (self.method, self.seed):
            return self._agent._players, self._agent._decoding
        players, own = load_players(self._folder, method, seed, self.vocabulary, self._plugins)
        for_all = DecodingSettings(**self._agent.card["game"].get("decoding", {}))
        return players, for_all.plus(own)

    def picture(self, scene: Game) -> Image.Image:
        """A project that plays blind may have no pictures; then the ground is blank."""
        if scene.picture.file_name in self._pictures:
            return self._pictures.open(scene.picture)
        return Image.new("RGB", (8, 8), "#eeeeee")

    def seed_of(self, method: str, seed: int | None = None) -> int:
        """Check that the run is there. Without a seed, it is the one whose dialogues the report shows."""
        if method not in self.seeds:
            raise GuessWhatError(f"method: {method!r} is not allowed; use one of {', '.join(self.seeds)}")
        if seed is not None and seed not in self.seeds[method]:
            known = ", ".join(map(str, self.seeds[method]))
            raise GuessWhatError(f"seed: {method} has no run with the seed {seed}; use one of {known}")
        return self.seeds[method][0] if seed is None else seed

    def start(
        self, scene: Game, method: str, seed: int, temperature: float = 0.0, sampling_seed: int | None = None
    ) -> Conversation:
        (players, decoding), agent = self._run(method, seed), self._agent
        objects = as_objects(candidates(scene), scene.picture.size, self.vocabulary)
        features = self._features.of(torch.tensor([scene.picture.id]))
        rules = replace(agent._rules, decoding=decoding)
        return Conversation(
            players,
            agent._oracle(players),
            self.vocabulary,
            rules,
            agent._search,
            (features, objects),
            temperature,
            sampling_seed,
        )


def _named_plugins(folder: Path) -> list[str]:
    try:
        return load_stored_params(folder).model_plugins
    except GuessWhatError:  # trained models can be played while params.yaml is being edited
        return []


def _runs(folder: Path) -> dict[str, list[int]]:
    """Return each method's seeds. DVC leaves deleted methods' runs behind, so the scores say which count."""
    curves = (folder / paths.RUNS).glob("*/*/curve.json")
    runs = [
        *((SUPERVISED, seed) for seed in layout.pretrained_seeds(folder) or [0]),
        *sorted((c.parts[-3], int(c.parts[-2])) for c in curves if c.parts[-2].isdigit()),
    ]
    if (folder / paths.EVALUATION / "scores.json").exists():
        scored = [(run.method, run.seed) for run in Results.load(folder / paths.EVALUATION).runs]
        runs = [run for run in scored if run in runs or run[0] == SUPERVISED]
    seeds = defaultdict(list)
    for method, seed in runs:
        seeds[method].append(seed)
    return seeds
