"""Read the file of games that a method's `start_from` names."""

from pathlib import Path

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import Game
from guesswhat.data.sources.census import Census
from guesswhat.data.sources.layouts import read_games
from guesswhat.data.table import read_pictures
from guesswhat.data.typed_text import read_turn


def read_start_file(path: Path, prepared: Path) -> list[Game]:
    """Return the file's games. Raise an error if one is not on a training picture of the `prepared` games.

    QGen would otherwise be tested on pictures that it has learned from, or have no image features for them.
    """
    training_files = {picture.id: picture.file_name for picture in read_pictures(prepared, ["train"])}
    census = Census()
    games = []
    for line, game in read_games(path):
        if training_files.get(game.picture.id) != game.picture.file_name:
            raise GuessWhatError(
                f"{path}, line {line}: {game.picture.file_name} (id {game.picture.id}) is not one of this "
                "project's training pictures, and QGen may learn only from those. "
                "To play on them, give guesswhat.score the argument split='train'"
            )
        # Each question is read as the Oracle would read it, without a label such as "Question 1:".
        questions = [read_turn(question).question for question in game.questions]
        games.append(census.admit(game._replace(questions=questions)))  # this cuts an overlong dialogue
    return games
