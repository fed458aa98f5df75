"""What a project has to play with: its test pictures, and each method's best run."""

import json
import logging
from pathlib import Path

import torch
from PIL import Image

from guesswhat.agent import Agent, as_objects
from guesswhat.curve import Curve
from guesswhat.data.features import Features
from guesswhat.data.layouts import layout_a, read_games
from guesswhat.data.pictures import PictureFolder
from guesswhat.data.provenance import SOURCES
from guesswhat.data.records import Game
from guesswhat.data.source import Source
from guesswhat.data.table import read_table, split_path, to_games
from guesswhat.errors import GuessWhatError
from guesswhat.formats import replacing
from guesswhat.results import SUPERVISED, Results
from guesswhat.selfplay.conversation import Conversation
from guesswhat.selfplay.players import Players

log = logging.getLogger(__name__)


class Arena:
    def __init__(self, project: Path, saved: Path) -> None:
        data, self.saved = project / "data", saved
        self._agent = agent = Agent.load(data / "agent")
        self.method, self.data = agent.card["method"], agent.card.get("data", SOURCES[agent.card["source"]])
        self.max_questions, self.vocabulary = agent._rules.max_questions, agent._vocabulary
        test = to_games(read_table(split_path(data / "games", "test")))
        self.scenes = list({game.picture.id: game for game in test}.values())
        self._features = Features.load(data / "features.safetensors")
        self._pictures = PictureFolder(project / Source.load(data / "raw").folder)
        self.players = {self.method: agent._players}
        for method, folders in _best_runs(data).items():
            try:
                self.players.setdefault(method, Players.load(self.vocabulary, data / "agent", *folders))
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
        objects = as_objects(
            [(o.category, o.bbox) for o in scene.objects], scene.picture.size, self.vocabulary
        )
        seen, agent = self._features.of(torch.tensor([scene.picture.id])), self._agent
        return Conversation(
            self.players[method], self.vocabulary, agent._rules, agent._search, (seen, objects), temperature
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


def _best_runs(data: Path) -> dict[str, tuple[Path, Path]]:
    """Return the folders of each method's QGen and Guesser. DVC leaves the runs of deleted methods behind."""
    runs = sorted(path.parent for path in data.glob("runs/*/*/curve.json"))
    if (data / "evaluation/scores.json").exists():
        scored = {(run.method, str(run.seed)) for run in Results.load(data / "evaluation").runs}
        runs = [run for run in runs if (run.parent.name, run.name) in scored]
    runs.sort(key=lambda run: Curve.load(run).best["valid_success"])
    return {SUPERVISED: (data / "models/qgen", data / "models/guesser")} | {
        run.parent.name: (run, run) for run in runs
    }
