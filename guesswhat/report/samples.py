"""The same test games as each method played them, as in the paper's Table 2."""

import random
from itertools import chain, cycle, zip_longest
from string import ascii_uppercase
from typing import NamedTuple

from PIL import Image

from guesswhat.analysis.published import RECORDED, title
from guesswhat.config.settings import ReportSettings
from guesswhat.data.games.records import Game
from guesswhat.report.boxes import Guess, draw_boxes
from guesswhat.report.cells import Table
from guesswhat.report.figures import colours
from guesswhat.report.stored import Play, Stored

OUTCOMES = {"win": "every agent wins", "loss": "every agent loses", "disagreement": "the agents disagree"}


class Column(NamedTuple):
    player: str
    colour: str
    dialogue: list[tuple[str, str]]
    result: str
    letter: str = ""  # that marks its guess in the picture

    @property
    def heading(self) -> str:
        return f"{self.letter}: {self.player}" if self.letter else self.player


class Sample(NamedTuple):
    game: int
    outcome: str
    target: str
    columns: list[Column]
    picture: Image.Image

    def without_recorded(self) -> "Sample":
        return self._replace(columns=[column for column in self.columns if column.letter])

    @property
    def table(self) -> Table:
        turns = ([f"{question} {answer}" for question, answer in column.dialogue] for column in self.columns)
        return [
            [column.heading for column in self.columns],
            *map(list, zip_longest(*turns, fillvalue="")),
            [column.result for column in self.columns],
        ]


def by_outcome(stored: Stored) -> dict[str, list[int]]:
    """Sort the test games by how the first seeds of all the methods fared."""
    rows: dict[str, list[int]] = {outcome: [] for outcome in OUTCOMES}
    for row, won in enumerate(zip(*(stored.won(runs[0]) for runs in stored.distinct.values()), strict=True)):
        rows["win" if all(won) else "disagreement" if any(won) else "loss"].append(row)
    return rows


def choose_samples(stored: Stored, settings: ReportSettings) -> list[Sample]:
    """Draw a win, a loss and a disagreement in turn, each at random, until there are enough."""
    rng = random.Random(settings.seed)
    shuffled = [
        [(outcome, row) for row in rng.sample(rows, len(rows))]
        for outcome, rows in by_outcome(stored).items()
    ]
    drawn = [pair for pair in chain(*zip_longest(*shuffled)) if pair][: settings.samples]
    shown: dict[int, dict[str, Play]] = {row: {} for _, row in drawn}
    for method, runs in stored.distinct.items():
        plays = stored.plays(runs[0])
        for row, own in shown.items():
            own[method] = plays[row]
    return [_sample(stored, outcome, row, shown[row], settings.recorded) for outcome, row in drawn]


def _sample(stored: Stored, outcome: str, row: int, plays: dict[str, Play], with_recorded: bool) -> Sample:
    game, guesses = stored.test[row], []
    recorded = list(zip(game.questions, game.answers, strict=True))
    columns = [Column(title(RECORDED), "#000000", recorded, game.status.capitalize())] * with_recorded
    for letter, (method, colour) in zip(cycle(ascii_uppercase), colours(plays).items()):
        play = plays[method]
        guess = [each.id for each in game.objects].index(play.guess_object_id)
        result = f"{play.status.capitalize()}: {_name(game, guess)}"
        columns.append(Column(title(method), colour, play.dialogue, result, letter))
        guesses.append(Guess(guess, letter, colour))
    photo = stored.pictures.open(game.picture) if stored.pictures else None
    return Sample(game.id, outcome, _name(game, game.target), columns, draw_boxes(game, photo, guesses))


def _name(game: Game, index: int) -> str:
    return f"{game.objects[index].category} {index + 1}"


def samples_table(samples: list[Sample]) -> Table:
    rows = [["game", "outcome", "target", "player", "result", "turn", "question", "answer"]]
    for sample in samples:
        for player, _, dialogue, result, _ in sample.columns:
            head = [str(sample.game), sample.outcome, sample.target, player, result]
            turns = [[str(turn), *pair] for turn, pair in enumerate(dialogue, 1)] or [["", "", ""]]
            rows += [head + turn for turn in turns]
    return rows
