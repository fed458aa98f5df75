"""What a project has to play with: its test pictures, and each method's best run."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image

from guesswhat.agent.conversation import Conversation
from guesswhat.agent.exported import Agent
from guesswhat.agent.text import as_objects, candidates
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.config.settings import SUPERVISED, DecodingSettings
from guesswhat.data.games.features import Features
from guesswhat.data.games.records import Game
from guesswhat.data.games.table import read_table, split_path, to_games
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.provenance.description import SOURCES
from guesswhat.data.sources.layouts import layout_a, read_games
from guesswhat.data.sources.source import Source
from guesswhat.models.common.storage import load_decoding
from guesswhat.selfplay.players import Players
from guesswhat.storage.curve import Curve
from guesswhat.storage.formats import replacing
from guesswhat.storage.results import Results

log = logging.getLogger(__name__)


class TrainedProject:
    def __init__(self, folder: Path, saved: Path) -> None:
        self.saved = saved
        plugins = _named_plugins(folder)
        self._agent = agent = Agent.load(folder / paths.AGENT, plugins)
        self.method, self.data = agent.card["method"], agent.card.get("data", SOURCES[agent.card["source"]])
        self.max_questions, self.vocabulary = agent._rules.max_questions, agent._vocabulary
        test = to_games(read_table(split_path(folder / paths.GAMES, "test")))
        self.scenes = list({game.picture.id: game for game in test}.values())
        self._features = Features.load(folder / paths.FEATURES)
        self._pictures = PictureFolder(folder / Source.load(folder / paths.RAW).folder)
        self.players = {self.method: agent._players}
        self._decoding = {self.method: agent._decoding}
        for_all = DecodingSettings(**agent.card["game"].get("decoding", {}))
        for method, models in _best_runs(folder).items():
            try:
                self.players.setdefault(
                    method, Players.load(self.vocabulary, folder / paths.AGENT, *models, plugins)
                )
                self._decoding.setdefault(method, for_all.plus(load_decoding(*models)))
            except GuessWhatError as error:
                log.warning("%s is left out: %s", method, error)

    def picture(self, scene: Game) -> Image.Image:
        """A project that plays blind may have no pictures; then the ground is blank."""
        if scene.picture.file_name in self._pictures:
            return self._pictures.open(scene.picture)
        return Image.new("RGB", (8, 8), "#eeeeee")

    def start(self, scene: Game, method: str, temperature: float = 0.0) -> Conversation:
        if method not in self.players:
            raise GuessWhatError(f"method: {method!r} is not allowed; use one of {', '.join(self.players)}")
        objects = as_objects(candidates(scene), scene.picture.size, self.vocabulary)
        features, agent = self._features.of(torch.tensor([scene.picture.id])), self._agent
        rules = replace(agent._rules, decoding=self._decoding[method])
        return Conversation(
            self.players[method], self.vocabulary, rules, agent._search, (features, objects), temperature
        )

    def save(self, games: list[tuple[Game, dict[str, object]]]) -> None:
        """Add games, each with more keys, to the file of saved games. They are numbered on from its last."""
        before = self.saved.read_bytes() if self.saved.exists() else b""
        last = max((game.id for _, game in read_games(self.saved)), default=0) if before else 0
        lines = [
            json.dumps(layout_a(game._replace(id=n)) | more) for n, (game, more) in enumerate(games, last + 1)
        ]
        with replacing(self.saved) as scratch:
            scratch.write_bytes(
                b"".join(line + b"\n" for line in (*before.splitlines(), *map(str.encode, lines)))
            )


def _named_plugins(folder: Path) -> list[str]:
    try:
        return load_params(folder / paths.PARAMS).model_plugins
    except GuessWhatError:  # trained models can be played while params.yaml is being edited
        return []


def _best_runs(folder: Path) -> dict[str, tuple[Path, Path]]:
    """Return the folders of each method's QGen and Guesser. DVC leaves the runs of deleted methods behind."""
    runs = sorted(path.parent for path in (folder / paths.RUNS).glob("*/*/curve.json"))
    if (folder / paths.EVALUATION / "scores.json").exists():
        scored = {(run.method, str(run.seed)) for run in Results.load(folder / paths.EVALUATION).runs}
        runs = [run for run in runs if (run.parent.name, run.name) in scored]
    runs.sort(key=lambda run: Curve.load(run).best["valid_success"])
    return {SUPERVISED: (folder / paths.QGEN, folder / paths.GUESSER)} | {
        run.parent.name: (run, run) for run in runs
    }
