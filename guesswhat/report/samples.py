"""The same test games as each method played them, as in the paper's Table 2."""

import random
from itertools import chain, zip_longest
from string import ascii_uppercase
from typing import NamedTuple

from PIL import Image

from guesswhat.config.titles import RECORDED, title
from guesswhat.data.records import Game
from guesswhat.report.boxes import draw_boxes
from guesswhat.report.cells import Table
from guesswhat.report.stored import Play, Stored

OUTCOMES = {"win": "every agent wins", "loss": "every agent loses", "disagreement": "the agents disagree"}
_PLACES = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)


class Column(NamedTuple):
    player: str
    dialogue: list[tuple[str, str]]
    status: str
    letter: str = ""  # that marks its guess in the picture
    guess: str = ""
    place: str = ""  # of that object

    @property
    def heading(self) -> str:
        return f"{self.letter}: {self.player}" if self.letter else self.player

    @property
    def result(self) -> str:
        return self.status.capitalize() + (self.guess and f": {self.guess}")

    @property
    def in_words(self) -> str:
        verdict = "Right" if self.status == "success" else "WRONG"
        return f"{verdict}: it picks {self.guess}, {self.place}" if self.guess else self.result


class Sample(NamedTuple):
    game: int
    outcome: str
    target: str
    place: str
    columns: list[Column]
    picture: Image.Image

    def without_recorded(self) -> "Sample":
        return self._replace(columns=[column for column in self.columns if column.letter])

    @property
    def heading(self) -> str:
        return f"Game {self.game}: the target is {self.target}, {self.place}, and {OUTCOMES[self.outcome]}"

    @property
    def table(self) -> Table:
        turns = ([f"{question} {answer}" for question, answer in column.dialogue] for column in self.columns)
        return [
            [column.heading for column in self.columns],
            *map(list, zip_longest(*turns, fillvalue="")),
            [column.in_words for column in self.columns],
        ]

    @property
    def rows(self) -> Table:
        """The same with a row for each player, which fits on paper."""
        return [["Player", "Dialogue", "Guess"]] + [
            [
                own.heading,
                " ".join(f"{question} {answer}." for question, answer in own.dialogue),
                own.in_words,
            ]
            for own in self.columns
        ]


def by_outcome(stored: Stored) -> dict[str, list[int]]:
    """Sort the test games by how the first seeds of all the methods fared."""
    rows: dict[str, list[int]] = {outcome: [] for outcome in OUTCOMES}
    for row, won in enumerate(zip(*(stored.won(runs[0]) for runs in stored.distinct.values()), strict=True)):
        rows["win" if all(won) else "disagreement" if any(won) else "loss"].append(row)
    return rows


def choose_samples(stored: Stored) -> list[Sample]:
    """Draw a win, a loss and a disagreement in turn, each at random, until there are enough."""
    rng = random.Random(stored.settings.seed)
    shuffled = [
        [(outcome, row) for row in rng.sample(rows, len(rows))]
        for outcome, rows in by_outcome(stored).items()
    ]
    drawn = [pair for pair in chain(*zip_longest(*shuffled)) if pair][: stored.settings.samples]
    shown: dict[int, dict[str, Play]] = {row: {} for _, row in drawn}
    for method, runs in stored.distinct.items():
        plays = stored.plays(runs[0])
        for row, own in shown.items():
            own[method] = plays[row]
    return [_sample(stored, outcome, row, shown[row]) for outcome, row in drawn]


def featured(samples: list[Sample]) -> Sample:
    return next((sample for sample in samples if sample.outcome == "disagreement"), samples[0])


def _sample(stored: Stored, outcome: str, row: int, plays: dict[str, Play]) -> Sample:
    game, guesses = stored.test[row], {}
    recorded = list(zip(game.questions, game.answers, strict=True))
    columns = [Column(title(RECORDED), recorded, game.status)] * stored.settings.recorded
    for number, (method, play) in enumerate(plays.items()):
        lap, place = divmod(number, len(ascii_uppercase))
        letter = ascii_uppercase[place] + str(lap + 1) * bool(lap)
        guesses[letter] = guess = [each.id for each in game.objects].index(play.guess_object_id)
        columns.append(Column(stored.title(method), play.dialogue, play.status, letter, *_words(game, guess)))
    photo = stored.pictures.open(game.picture) if stored.pictures else None
    return Sample(game.id, outcome, *_words(game, game.target), columns, draw_boxes(game, photo, guesses))


def _words(game: Game, index: int) -> tuple[str, str]:
    """Return the object's name, and where its centre lies."""
    x, y, width, height = game.objects[index].bbox
    shares = (x + width / 2) / game.picture.width, (y + height / 2) / game.picture.height
    across, down = (min(max(int(3 * share), 0), 2) for share in shares)
    return f"{game.objects[index].category} {index + 1}", _PLACES[down][across]


def samples_table(samples: list[Sample]) -> Table:
    rows = [["game", "outcome", "target", "player", "result", "turn", "question", "answer"]]
    for sample in samples:
        for column in sample.columns:
            head = [str(sample.game), sample.outcome, sample.target, column.player, column.result]
            turns = [[str(turn), *pair] for turn, pair in enumerate(column.dialogue, 1)] or [["", "", ""]]
            rows += [head + turn for turn in turns]
    return rows
