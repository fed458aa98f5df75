"""Let plain functions play the game: an `ask` as the questioner, and a `guess` as the guesser.

views.py defines both kinds of function, and the *views* of a game that they are given. An `ask` may be the
user's own function, a chat model, or the planner (models/planner.py). Views hold copies of the game's data,
so a function that changes them cannot alter the game.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from PIL import Image

from guesswhat.config.arguments import read_list
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import GameSettings
from guesswhat.data.detections import Detection
from guesswhat.data.features import Crops
from guesswhat.data.records import Dialogue, Game, Picture
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.text import TextQuestioner, as_objects, candidates, guesser_beliefs, join_games
from guesswhat.game.views import Ask, Guess, GuesserView, QuestionerView
from guesswhat.models.guesser import Guesser


class FunctionQuestioner(TextQuestioner):
    """Adapts an `ask` function to the game loop's `Questioner` interface, for one batch of games."""

    def __init__(
        self,
        ask: Ask,
        vocabulary: Vocabulary,
        rules: GameSettings,
        openings: Sequence[QuestionerView],
        game_ids: Sequence[int],
    ) -> None:
        """`openings` are the games' views before the first question. `game_ids` are for error messages."""
        super().__init__(vocabulary, len(openings), rules)
        self._function = ask
        self._openings = openings
        self._game_ids = game_ids

    def write(self, games: list[int]) -> list[str]:
        """Return the function's next question in each of these rows of the batch, or "" to end the game."""
        questions = _call_player("ask", self._function, [self._view(game) for game in games])
        for game, question in zip(games, questions, strict=True):
            if not isinstance(question, str | None):
                raise GuessWhatError(
                    f"ask: returned {question!r} for game {self._game_ids[game]}; return text or None"
                )
        return [question or "" for question in questions]

    def _view(self, game: int) -> QuestionerView:
        """Return what the function is shown, at the present turn, of the game in this row of the batch."""
        opening = self._openings[game]
        dialogue = self.dialogues[game]
        unknown_words = []
        if dialogue:
            last_question, _ = dialogue[-1]
            unknown_words = self.vocabulary.unknown_words(last_question)
        return replace(
            opening, dialogue=list(dialogue), unknown_words=unknown_words, detections=copy(opening.detections)
        )


@dataclass(frozen=True)
class FunctionGuesser:
    """Calls a `guess` function on finished games, and checks what it returns."""

    guess: Guess
    open_picture: Callable[[Picture], Image.Image]
    detections: Mapping[int, Sequence[Detection]]  # by the picture's id
    crops: Crops | None  # the image features of each object's box, if the project computes them

    def __call__(self, games: Sequence[Game], dialogues: Sequence[Dialogue]) -> list[int]:
        """Return the index of the object that the function picks in each game, after its dialogue."""
        views = [self._view(game, dialogue) for game, dialogue in zip(games, dialogues, strict=True)]
        guesses = _call_player("guess", self.guess, views)
        for game, index in zip(games, guesses, strict=True):
            if type(index) is not int or not 0 <= index < len(game.objects):
                raise GuessWhatError(
                    f"guess: returned {index!r} for game {game.id}; "
                    f"return an index from 0 to {len(game.objects) - 1}"
                )
        return guesses

    def in_batches(self, games: Sequence[Game], dialogues: Sequence[Dialogue], batch_size: int) -> list[int]:
        """Return what `__call__` does, but give the function at most `batch_size` games in one call."""
        guesses: list[int] = []
        for start in range(0, len(games), batch_size):
            rows = slice(start, start + batch_size)
            guesses += self(games[rows], dialogues[rows])
        return guesses

    def _view(self, game: Game, dialogue: Dialogue) -> GuesserView:
        """Return what the function is shown of a finished game: everything except the target."""
        return GuesserView(
            dialogue=list(dialogue),
            picture=partial(self.open_picture, game.picture),
            objects=candidates(game.objects),
            size=game.picture.size,
            detections=copy(self.detections.get(game.picture.id, ())),
            crops=self.crops.of(game) if self.crops else None,
        )


def guess_function(guesser: Guesser, vocabulary: Vocabulary) -> Guess:
    """Wrap a trained Guesser as a `guess` function. `vocabulary` is the one that it was trained with."""
    return partial(_likeliest_objects, guesser, vocabulary)  # unlike a closure, this can be pickled


def _likeliest_objects(guesser: Guesser, vocabulary: Vocabulary, games: list[GuesserView]) -> list[int]:
    """Return the index of the Guesser's likeliest object in each game."""
    objects = join_games([as_objects(game.objects, game.size, vocabulary, game.crops) for game in games])
    # Crop features are appended to each row of `boxes`, so a row of another length means they are missing.
    if guesser.sizes.crop and objects.boxes.shape[2] != guesser.sizes.box:
        raise GuessWhatError("guess: this agent sees objects, and needs a project with its features.objects")
    beliefs = guesser_beliefs(guesser, vocabulary, [game.dialogue for game in games], objects)
    return beliefs.argmax(1).tolist()


def _call_player(name: str, player: Callable[[Any], Any], views: Sequence[object]) -> list[Any]:
    """Call the function `player`, and return its result as a list, even if that was an array or a tensor."""
    requirement = f"{name}: was given {len(views)} games, and must return a list of as many values"
    return read_list(player(list(views)), len(views), requirement)
