"""The JSON bodies that the page may send to server.py. msgspec checks each request against these types."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from guesswhat.play.modes import HIGHEST_TEMPERATURE


class NewGame(Struct, forbid_unknown_fields=True):
    """Starts a game, in which the person is the Oracle, watches agents play, or asks."""

    mode: Literal["oracle", "watch", "ask"]
    scene: int  # the number of the picture
    # The other fields are used only in the mode "watch", in which one or two agents look for `target`.
    target: int = 0  # an index into the picture's objects
    methods: Annotated[list[str], Meta(max_length=2)] = []  # if empty, the default agent's method
    seeds: Annotated[list[int], Meta(max_length=2)] = []  # if empty, each method's first training seed
    temperature: Annotated[float, Meta(ge=0, le=HIGHEST_TEMPERATURE)] = 0


class EditedObject(Struct, forbid_unknown_fields=True):
    category: Annotated[str, Meta(max_length=100)]
    box: tuple[float, float, float, float]  # x, y, width and height, in the photo's pixels


class EditedScene(Struct, forbid_unknown_fields=True):
    """Replaces all the objects of a photo."""

    objects: Annotated[list[EditedObject], Meta(max_length=50)]


class _Move(Struct, tag_field="move", kw_only=True, forbid_unknown_fields=True):
    """A move in a game. Its field "move" tells which kind, as in {"move": "answer", "answer": "Yes"}."""

    # The game's count of moves, as the page last saw it. If the count has changed since, the move is refused,
    # so that a request that is sent twice does not make two moves. None skips this check.
    turn: int | None = None


class AnswerMove(_Move, tag="answer"):
    answer: str


class AskMove(_Move, tag="ask"):
    question: Annotated[str, Meta(max_length=300)]


class ChooseMove(_Move, tag="choose"):
    object: int  # an index into the picture's objects


class SaveMove(_Move, tag="save"):
    pass


class UndoMove(_Move, tag="undo"):
    pass


AnyMove = AnswerMove | AskMove | ChooseMove | SaveMove | UndoMove
