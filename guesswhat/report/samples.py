"""Sample games for the report: the same test game as each method played it, as in the paper's Table 2.

Each method is represented by its run with the first seed, which is called an *agent* here. The *recorded*
dialogue is the one that the dataset holds for the game. The games come from a `StoredResults` (stored.py),
whose `plotted_runs` has the runs to show, by method. build.py hands the samples to the templates.
"""

import random
from collections.abc import Collection, Sequence
from itertools import zip_longest
from string import ascii_uppercase
from typing import NamedTuple

from PIL import Image

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.titles import RECORDED, title
from guesswhat.data.records import Game
from guesswhat.report.boxes import draw_boxes
from guesswhat.report.cells import Table
from guesswhat.report.disagreements import Pair, won_only_by
from guesswhat.report.stored import PlayedGame, StoredResults

OUTCOMES = {"win": "every agent wins", "loss": "every agent loses", "disagreement": "the agents disagree"}
_PLACES = (  # the ninths of a picture, by row and column
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)


class Column(NamedTuple):
    """One dialogue of a sample: an agent's, or the recorded one, which has no letter, guess or place."""

    player: str  # the title of the method, or of the recorded dialogue
    dialogue: list[tuple[str, str]]  # questions and answers
    status: str  # "success", "failure" or "incomplete"
    letter: str = ""  # marks the player's guess in the picture
    guess: str = ""  # the guessed object, such as "cat 2"
    place: str = ""  # where the guessed object is in the picture, such as "on the left"

    @property
    def heading(self) -> str:
        return f"{self.letter}: {self.player}" if self.letter else self.player

    @property
    def result(self) -> str:
        """The result in short, such as "Failure: cat 2"."""
        status = self.status.capitalize()
        return f"{status}: {self.guess}" if self.guess else status

    @property
    def in_words(self) -> str:
        """The result as a sentence, such as "WRONG: it picks cat 2, on the left"."""
        if not self.guess:
            return self.result
        verdict = "Right" if self.status == "success" else "WRONG"
        return f"{verdict}: it picks {self.guess}, {self.place}"


class Sample(NamedTuple):
    """One test game, with every player's dialogue, and a picture of the target and the guesses."""

    game: int  # the game's id
    outcome: str  # a key of OUTCOMES
    target: str  # the object to find, such as "cat 2"
    place: str  # where the target is in the picture
    columns: list[Column]
    picture: Image.Image
    sole_winner: str = ""  # in an example of where two agents differ, the title of the one that wins

    def without_recorded(self) -> "Sample":
        """Return the sample with the agents' dialogues alone, for data that may not be published."""
        agents_columns = [column for column in self.columns if column.letter]  # only an agent has a letter
        return self._replace(columns=agents_columns)

    @property
    def heading(self) -> str:
        outcome = f"only {self.sole_winner} wins" if self.sole_winner else OUTCOMES[self.outcome]
        return f"Game {self.game}: the target is {self.target}, {self.place}, and {outcome}"

    @property
    def table(self) -> Table:
        """The dialogues side by side, with a row for each turn."""
        rows = [[column.heading for column in self.columns]]
        for turn in range(max((len(column.dialogue) for column in self.columns), default=0)):
            row = []
            for column in self.columns:
                has_ended = turn >= len(column.dialogue)
                row.append("" if has_ended else " ".join(column.dialogue[turn]))
            rows.append(row)
        rows.append([column.in_words for column in self.columns])
        return rows

    @property
    def rows(self) -> Table:
        """The dialogues with a row for each player, for LaTeX, where a column for each would be too wide."""
        rows = [["Player", "Dialogue", "Guess"]]
        for column in self.columns:
            dialogue = " ".join(f"{question} {answer}." for question, answer in column.dialogue)
            rows.append([column.heading, dialogue, column.in_words])
        return rows


def games_by_outcome(stored: StoredResults) -> dict[str, list[int]]:
    """Return, for each of OUTCOMES, the indices of the test games that ended so."""
    wins_by_method = [stored.won(runs[0]) for runs in stored.plotted_runs.values()]  # each is [test games]
    indices: dict[str, list[int]] = {outcome: [] for outcome in OUTCOMES}
    for index in range(len(stored.test)):
        indices[_outcome([wins[index] for wins in wins_by_method])].append(index)
    return indices


def pinned_games(stored: StoredResults) -> list[int]:
    """Return the indices of the test games that `report.games` lists. Refuse an id of any other game."""
    index_by_id = {game.id: index for index, game in enumerate(stored.test)}
    indices = []
    for game_id in stored.settings.games or ():
        if game_id not in index_by_id:
            raise GuessWhatError(
                f"{paths.PARAMS}: report.games: {game_id} is not the id of a test game that the agents have "
                f"played. Use ids from the report, such as {stored.test[0].id}, or set it to null"
            )
        indices.append(index_by_id[game_id])
    return indices


def choose_samples(stored: StoredResults) -> list[Sample]:
    """Return the games that `report.games` lists, or else as many random ones as `report.samples` says."""
    indices = pinned_games(stored) or _pick_games(stored)
    return _make_samples(stored, indices, methods=list(stored.plotted_runs))


def examples_of_difference(stored: StoredResults, pair: Pair, shown: Collection[int]) -> list[Sample]:
    """Return a game that only the first of the two agents wins, and a game that only the second wins.

    The games whose ids are in `shown` are passed over, since they already have a picture with other marks.
    """
    winners = {}  # the agent that alone wins each example, by the example's index among the test games
    for winner, loser in (pair, pair[::-1]):
        won = won_only_by(stored, winner, loser)
        candidates = [index for index in won if stored.test[index].id not in shown]
        if candidates:
            winners[candidates[0]] = winner
    if not winners:
        return []
    examples = _make_samples(stored, list(winners), methods=pair)
    return [
        example.without_recorded()._replace(sole_winner=stored.title(winner))
        for example, winner in zip(examples, winners.values(), strict=True)
    ]


def _make_samples(stored: StoredResults, indices: Sequence[int], methods: Sequence[str]) -> list[Sample]:
    """Return the test games with these indices, as the first seed's runs of these methods played them."""
    # Only one run's games are in memory at a time, and only the picked ones are kept.
    played: dict[int, dict[str, PlayedGame]] = {index: {} for index in indices}
    for method in methods:
        games = stored.played_games(stored.runs[method][0])
        for index in indices:
            played[index][method] = games[index]
    return [_make_sample(stored, stored.test[index], played[index]) for index in indices]


def _outcome(won: Sequence[bool]) -> str:
    """Return the key of OUTCOMES for a game, given whether each agent won it."""
    if all(won):
        return "win"
    return "disagreement" if any(won) else "loss"


def front_page_sample(samples: list[Sample]) -> Sample:
    """Return the sample for the front page: the first on which the agents disagree, or else the first."""
    for sample in samples:
        if sample.outcome == "disagreement":
            return sample
    return samples[0]


def samples_table(samples: list[Sample]) -> Table:
    """Return all samples for a CSV file, with a row for each turn. An empty dialogue gets one row too."""
    rows = [["game", "outcome", "target", "player", "result", "turn", "question", "answer"]]
    for sample in samples:
        for column in sample.columns:
            first_cells = [str(sample.game), sample.outcome, sample.target, column.player, column.result]
            if not column.dialogue:
                rows.append([*first_cells, "", "", ""])
            for turn, (question, answer) in enumerate(column.dialogue, start=1):
                rows.append([*first_cells, str(turn), question, answer])
    return rows


def _pick_games(stored: StoredResults) -> list[int]:
    """Return the indices of random test games, taking a win, a loss and a disagreement in turn."""
    generator = random.Random(stored.settings.seed)
    indices = games_by_outcome(stored)
    # Sampling a whole list shuffles it.
    wins = generator.sample(indices["win"], len(indices["win"]))
    losses = generator.sample(indices["loss"], len(indices["loss"]))
    disagreements = generator.sample(indices["disagreement"], len(indices["disagreement"]))

    picked = []
    for one_of_each in zip_longest(wins, losses, disagreements):
        picked += [index for index in one_of_each if index is not None]  # None if that outcome has run out
    return picked[: stored.settings.samples]


def _make_sample(stored: StoredResults, game: Game, played_by_method: dict[str, PlayedGame]) -> Sample:
    """Put the recorded dialogue and the methods' dialogues side by side, and draw the picture."""
    columns = []
    if stored.settings.recorded:
        recorded = list(zip(game.questions, game.answers, strict=True))
        columns.append(Column(title(RECORDED), recorded, game.status))

    object_ids = [game_object.id for game_object in game.objects]
    guesses = {}  # for each agent's letter, the index of the guessed object
    for number, (method, played) in enumerate(played_by_method.items()):
        letter = _letter(number)
        guess = object_ids.index(played.guess_object_id)
        guesses[letter] = guess
        columns.append(
            Column(
                player=stored.title(method),
                dialogue=played.dialogue,
                status=played.status,
                letter=letter,
                guess=_object_name(game, guess),
                place=_object_place(game, guess),
            )
        )

    photo = stored.pictures.open(game.picture) if stored.pictures else None
    return Sample(
        game=game.id,
        outcome=_outcome([played.won for played in played_by_method.values()]),
        target=_object_name(game, game.target),
        place=_object_place(game, game.target),
        columns=columns,
        picture=draw_boxes(game, photo, guesses),
    )


def _letter(number: int) -> str:
    """Return A to Z for the first 26 agents, then A2 to Z2, and so on."""
    lap, position = divmod(number, len(ascii_uppercase))
    letter = ascii_uppercase[position]
    return letter if lap == 0 else f"{letter}{lap + 1}"


def _object_name(game: Game, index: int) -> str:
    return f"{game.objects[index].category} {index + 1}"


def _object_place(game: Game, index: int) -> str:
    """Return in words which ninth of the picture holds the object's centre."""
    x, y, width, height = game.objects[index].bbox
    column = _third((x + width / 2) / game.picture.width)
    row = _third((y + height / 2) / game.picture.height)
    return _PLACES[row][column]


def _third(share: float) -> int:
    """Return the third (0, 1 or 2) in which a fraction of a side lies, or the nearest if it lies outside."""
    return min(max(int(3 * share), 0), 2)
