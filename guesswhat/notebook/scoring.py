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
from guesswhat.agent.runs import load_run, pretrained_models
from guesswhat.agent.text import Dialogue, answer_questions, candidates
from guesswhat.analysis.intervals import success_interval
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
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
from guesswhat.models.common.storage import load_model
from guesswhat.models.oracle import Oracle
from guesswhat.notebook.results import games_frame
from guesswhat.notebook.views import Ask, Guess, GuesserView, QuestionerView, Score
from guesswhat.runtime.device import pick_device, threads
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.engine import Engine
from guesswhat.selfplay.fast.choice import new_engine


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
        other = given[0] if given else load_run(project / paths.MODELS, _named_plugins(project))
        ask, guess = other if ask is None else ask, other if guess is None else guess
    match = _Match(project, ask, guess, batch_size)
    frame = games_frame(game for table in _first(project, split, games) for game in match.play(table))
    won = frame["won"].tolist()
    return Score(100 * sum(won) / len(won), success_interval(won, frame["picture"].tolist()), frame)


def _named_plugins(project: Path) -> list[str]:
    return load_params(project / paths.PARAMS).model_plugins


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
        return PictureFolder(self.project / Source.load(self.project / paths.RAW).folder)

    def open(self, picture: Picture) -> Image.Image:
        return self._folder.open(picture)


class _Match:
    def __init__(self, project: Path, ask: Ask | Agent, guess: Guess | Agent, batch_size: int) -> None:
        self.project, self.ask, self.guess, self.batch_size = project, ask, guess, batch_size
        self.params, self.pictures = load_params(project / paths.PARAMS), _Pictures(project)
        self.max_questions = self.params.evaluate.applied_to(self.params.game).max_questions
        self.vocabulary = Vocabulary.load(project / paths.VOCABULARY)
        # Where each seed has its own Oracle, an agent plays with that of its seed.
        seeds = [player.card["seed"] for player in (ask, guess) if isinstance(player, Agent)]
        models = pretrained_models(project, seeds[0]) if seeds else project / paths.MODELS
        self.oracle = load_model(Oracle, self.vocabulary, models / paths.ORACLE.name)

    def play(self, table: pa.Table) -> Iterator[dict[str, Any]]:
        games = to_games(table)
        parts = [slice(start, start + self.batch_size) for start in range(0, len(games), self.batch_size)]
        if isinstance(self.ask, Agent):
            dialogues, guesses = self._played_by_agent(table)
        else:
            dialogues = [each for part in parts for each in self._dialogues(self.ask, games[part])]
        if not (isinstance(self.ask, Agent) and self.guess is self.ask):
            guesses = [each for part in parts for each in self._guesses(games[part], dialogues[part])]
        return map(played_game, games, dialogues, guesses)

    @cached_property
    def _features(self) -> Features:
        return Features.load(self.project / paths.FEATURES)

    @cached_property
    def _engine(self) -> Engine:
        """It is set up as the `evaluate` stage's is, so that a run plays the very same games."""
        agent = self.ask
        assert isinstance(agent, Agent)
        if agent._vocabulary != self.vocabulary or agent.card["features"] != self._features.recipe:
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

    @torch.no_grad()
    def _dialogues(self, ask: Ask, games: list[Game]) -> list[Dialogue]:
        dialogues, going = [Dialogue() for _ in games], list(range(len(games)))
        for _ in range(self.max_questions):
            views = [
                QuestionerView(dialogues[n].copy(), partial(self.pictures.open, games[n].picture))
                for n in going
            ]
            questions = _call("ask", ask, views)
            for n, question in zip(going, questions, strict=True):
                if not isinstance(question, str | None):
                    raise GuessWhatError(
                        f"ask: returned {question!r} for game {games[n].id}; return text or None"
                    )
            asked = {
                n: question for n, question in zip(going, questions, strict=True) if question is not None
            }
            if not (going := list(asked)):
                break
            targets = [candidates(games[n])[games[n].target] for n in going]
            sizes = [games[n].picture.size for n in going]
            answers = answer_questions(self.oracle, self.vocabulary, list(asked.values()), targets, sizes)
            for n, answer in zip(going, answers, strict=True):
                dialogues[n].append((asked[n], answer))
        return dialogues

    def _guesses(self, games: list[Game], dialogues: list[Dialogue]) -> list[int]:
        views = [
            GuesserView(
                dialogue.copy(),
                partial(self.pictures.open, game.picture),
                candidates(game),
                game.picture.size,
            )
            for game, dialogue in zip(games, dialogues, strict=True)
        ]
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
