"""Play a project's games against its Oracle, with a questioner or a guesser from elsewhere."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from PIL import Image

from guesswhat.agent.exported import Agent
from guesswhat.agent.runs import first_seed, load_run
from guesswhat.agent.text import candidates
from guesswhat.analysis.intervals import success_interval
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_stored_params
from guesswhat.config.schema import one_of
from guesswhat.data.games.features import Features
from guesswhat.data.games.records import SPLITS, Game, Picture
from guesswhat.data.games.table import read_chunks, split_path, to_games
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.sources.layouts import played_game
from guesswhat.data.sources.source import Source
from guesswhat.evaluation.scoring import as_text
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.roles import Dialogue, LearnedOracle, TextQuestioner
from guesswhat.game.rollout import Dialogues, Engine
from guesswhat.models.common.storage import load_model
from guesswhat.models.oracle import Oracle
from guesswhat.notebook.results import games_frame
from guesswhat.notebook.views import Ask, Guess, GuesserView, QuestionerView, Score
from guesswhat.runtime.device import pick_device, threads
from guesswhat.storage import layout


def score(
    project: Path,
    ask: Ask | Agent | None,
    guess: Guess | Agent | None,
    split: str,
    batch_size: int,
    games: int | None,
) -> Score:
    if split not in SPLITS:
        raise GuessWhatError(f"split: {split!r} is not allowed; use {one_of(split, SPLITS)}")
    for name, count in (("batch_size", batch_size), ("games", 1 if games is None else games)):
        if not isinstance(count, Integral) or count < 1:
            raise GuessWhatError(f"{name}: {count!r} is not allowed; use a whole number of 1 or more")
    for name, player in (("ask", ask), ("guess", guess)):
        if not (player is None or isinstance(player, Agent) or callable(player)):
            raise GuessWhatError(
                f"{name}: {player!r} is not allowed; use a function, or what load_agent returns"
            )
    if ask is None or guess is None:
        given = [each for each in (ask, guess) if isinstance(each, Agent)]
        plugins = load_stored_params(project).model_plugins
        other = given[0] if given else load_run(project / paths.MODELS, plugins)
        ask, guess = other if ask is None else ask, other if guess is None else guess
    match = _Match(project, ask, guess, batch_size)
    frame = games_frame(game for table in _first(project, split, games) for game in match.play(table))
    won = frame["won"].tolist()
    return Score(100 * sum(won) / len(won), success_interval(won, frame["picture"].tolist()), frame)


def _first(project: Path, split: str, games: int | None) -> Iterator[pa.Table]:
    for table in read_chunks(split_path(project / paths.GAMES, split)):
        yield table[:games]
        if games is not None and (games := games - len(table)) <= 0:
            return


class _Pictures:
    """Opens a project's pictures. A questioner can reach this, so it knows nothing of the games."""

    def __init__(self, project: Path) -> None:
        self.project = project

    @cached_property
    def _folder(self) -> PictureFolder:
        return PictureFolder(Path(Source.load(layout.acquired(self.project), self.project).folder))

    def open(self, picture: Picture) -> Image.Image:
        return self._folder.open(picture)


class _Match:
    def __init__(self, project: Path, ask: Ask | Agent, guess: Guess | Agent, batch_size: int) -> None:
        self.project, self.ask, self.guess, self.batch_size = project, ask, guess, batch_size
        self.params, self.pictures = load_stored_params(project), _Pictures(project)
        self.max_questions = self.params.evaluate.applied_to(self.params.game).max_questions
        self.vocabulary = Vocabulary.load(project / paths.VOCABULARY)
        # An agent plays with the Oracle of its seed.
        seeds = [player.card["seed"] for player in (ask, guess) if isinstance(player, Agent)]
        oracles = [layout.pretrained(project, seed) / "oracle" for seed in (*seeds[:1], first_seed(project))]
        self.oracle = load_model(Oracle, self.vocabulary, next(filter(Path.is_dir, oracles), oracles[-1]))

    def play(self, table: pa.Table) -> Iterator[dict[str, Any]]:
        games = to_games(table)
        parts = [slice(start, start + self.batch_size) for start in range(0, len(games), self.batch_size)]
        if isinstance(self.ask, Agent):
            dialogues, guesses = self._played_by_agent(table)
        else:
            dialogues = [
                each for part in parts for each in self._dialogues(self.ask, table[part], games[part])
            ]
        if not (isinstance(self.ask, Agent) and self.guess is self.ask):
            guesses = [each for part in parts for each in self._guesses(games[part], dialogues[part])]
        return map(played_game, games, dialogues, guesses)

    @cached_property
    def _features(self) -> Features:
        return Features.load(self.project / paths.FEATURES)

    @cached_property
    def _engine(self) -> Engine:
        """It is set up as the `score` stage's is, so that a run plays the very same games."""
        agent = self.ask
        assert isinstance(agent, Agent)
        # Half precision only rounds the vectors, and is recorded only where a GPU made them.
        theirs, ours = (recipe | {"half": None} for recipe in (agent.card["features"], self._features.recipe))
        if agent._vocabulary != self.vocabulary or theirs != ours:
            raise GuessWhatError(
                f"ask: this agent has other words or image features than {self.project}. "
                "Give a function that calls agent.start in its place"
            )
        players = copy.deepcopy(agent._players._replace(oracle=self.oracle)).to(
            pick_device(self.params.device)
        )
        rules = replace(agent._rules, max_questions=self.max_questions)
        return new_engine(players, rules, search=agent._search)

    def _played_by_agent(self, table: pa.Table) -> tuple[list[Dialogue], list[int]]:
        device = self._engine.players.qgen.output.weight.device
        batch = Batch.of(Games.from_table(table, self.vocabulary), self._features, device)
        with threads(self.params.rl.threads):
            played = self._engine.play(batch)
        return as_text(played, self.vocabulary), played.guesses.tolist()

    def _dialogues(self, ask: Ask, table: pa.Table, games: list[Game]) -> list[Dialogue]:
        def write(rows: list[int], dialogues: list[Dialogue]) -> list[str | None]:
            pictures = (partial(self.pictures.open, games[row].picture) for row in rows)
            questions = _call("ask", ask, list(map(QuestionerView, dialogues, pictures)))
            for row, question in zip(rows, questions, strict=True):
                if not isinstance(question, str | None):
                    raise GuessWhatError(
                        f"ask: returned {question!r} for game {games[row].id}; return text or None"
                    )
            return questions

        tensors, oracle = Games.from_table(table, self.vocabulary), LearnedOracle(self.oracle)
        oracle.begin(tensors.objects, tensors.targets)
        questioner = TextQuestioner(write, self.vocabulary, len(games), self.max_questions)
        played = Dialogues(questioner, questioner.rules)
        with torch.no_grad():
            played.finish(oracle)
        return questioner.dialogues(played.answers)

    def _guesses(self, games: list[Game], dialogues: list[Dialogue]) -> list[int]:
        pictures = (partial(self.pictures.open, game.picture) for game in games)
        sizes = (game.picture.size for game in games)
        views = list(map(GuesserView, map(list, dialogues), pictures, map(candidates, games), sizes))
        if isinstance(self.guess, Agent):
            return self.guess._guesses([(view.dialogue, view.objects, view.size) for view in views])
        guesses = _call("guess", self.guess, views)
        for game, index in zip(games, guesses, strict=True):
            if not isinstance(index, int) or not 0 <= index < len(game.objects):
                raise GuessWhatError(
                    f"guess: returned {index!r} for game {game.id}; "
                    f"return an index from 0 to {len(game.objects) - 1}"
                )
        return guesses


def _call(name: str, player: Callable[[Any], Any], views: Sequence[QuestionerView]) -> list[Any]:
    """Return a plain value for each game, also from an array or a tensor."""
    returned = player(list(views))
    if isinstance(returned, str) or not hasattr(returned, "__len__") or len(returned) != len(views):
        raise GuessWhatError(
            f"{name}: was given {len(views)} games, and must return a list of as many values"
        )
    return [each.tolist() if hasattr(each, "tolist") else each for each in returned]
