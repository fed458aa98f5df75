"""Read the GuessWhat?! dataset's files, which hold one game on each line, and turn games into such JSON.

The dataset has been published in two *layouts*. Both are read, even mixed in one file. Games are written in
layout A, and conversion.py turns those into layout B.

                    layout A (the paper's)      layout B (since 2022)
    the game's id   id                          dialogue_id
    its picture     image, which holds its id   picture, with picture_id beside it
    its objects     a list, each with an id     a mapping, each with an object_id
    a turn of qas   question, answer            q, a

`qas` is the list of questions and answers. An error names the file, and the line if a line is at fault.
"""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar
from unicodedata import normalize

import msgspec

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import STATUSES, Dialogue, Game, Object, Picture
from guesswhat.data.sources.limits import (
    ADVICE_ON_FORMATS,
    MAX_COORDINATE,
    MAX_LINE_BYTES,
    MAX_OBJECTS_IN_A_GAME,
    check_json_depth,
    open_decompressed,
)
from guesswhat.data.typed_text import read_answer

Parsed = TypeVar("Parsed")
Result = TypeVar("Result")

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# Some converters write `qas` or `objects` as columns, with one list for each field. The parser's error about
# such a line, as in "Expected `array`, got `object` - at `$.qas`", is recognised so that advice can be added.
_COLUMNS_ERROR = re.compile(r"got `(object|array)` - at `\$\.(qas|objects)")
_COLUMNS_ADVICE = (
    "A game needs a record for each turn and each object, not columns: "
    '"qas": [{"question": ..., "answer": ...}], '
    '"objects": [{"id": ..., "category": ..., "category_id": ..., "bbox": ...}]'
)

# The JSON library msgspec parses each line into the classes below, and checks their types and bounds. A field
# that the layouts name differently is there twice, with A's name first. Keys that are not listed are skipped
# unparsed, among them each object's outline, `segment`, which is most of a line.
_Id = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_Side = Annotated[int, msgspec.Meta(le=MAX_COORDINATE)]  # a picture's width or height
_Coordinate = Annotated[float, msgspec.Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]


class _RawPicture(msgspec.Struct):
    file_name: str
    width: _Side
    height: _Side
    id: _Id | None = None


class _RawObject(msgspec.Struct):
    category: str
    category_id: _Id
    bbox: tuple[_Coordinate, _Coordinate, _Coordinate, _Coordinate]
    id: _Id | None = None
    object_id: _Id | None = None  # in layout B, the object's own id


class _RawTurn(msgspec.Struct):
    question: str | None = None
    q: str | None = None
    answer: str | None = None
    a: str | None = None


class _RawDialogue(msgspec.Struct):
    qas: list[_RawTurn]


class _RawGame(msgspec.Struct):
    """One line, in either layout."""

    status: str
    object_id: _Id  # the id of the target, the object that is to be guessed
    objects: list[_RawObject] | dict[str, _RawObject]
    qas: list[_RawTurn]  # the questions and answers
    id: _Id | None = None
    dialogue_id: _Id | None = None
    image: _RawPicture | None = None
    picture: _RawPicture | None = None
    picture_id: _Id | None = None


def read_games(path: Path) -> Iterator[tuple[int, Game]]:
    """Yield the line number and the game of each line of a file, gzipped or not."""
    return _read_lines(path, _RawGame, _to_game)


def read_split(path: Path) -> Iterator[tuple[int, Game]]:
    """Yield what `read_games` does, but refuse a file that holds no game, or one game twice."""
    line_of_game: dict[int, int] = {}
    for line, game in read_games(path):
        first_line = line_of_game.setdefault(game.id, line)
        if first_line != line:
            raise GuessWhatError(f"{path}, line {line}: game {game.id} occurs twice; see line {first_line}")
        yield line, game
    if not line_of_game:
        raise GuessWhatError(f"{path}, line 1: holds no game")


def read_games_with_json(path: Path) -> Iterator[tuple[Game, dict[str, Any]]]:
    """Yield each game together with its line's whole JSON, which has keys that a `Game` lacks."""

    def pair_with_game(content: dict[str, Any]) -> tuple[Game, dict[str, Any]]:
        return _to_game(msgspec.convert(content, _RawGame, strict=False)), content

    return (pair for _, pair in _read_lines(path, dict[str, Any], pair_with_game))


def read_dialogues(path: Path) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each line's questions and answers. Only the key `qas` is required, not a whole game."""
    return (turns for _, turns in _read_lines(path, _RawDialogue, _questions_and_answers))


def as_layout_a(game: Game) -> dict[str, Any]:
    """Return a game as the paper's dataset writes it, but with an empty outline for each object."""
    objects = []
    for obj in game.objects:
        _, _, width, height = obj.bbox
        objects.append(obj._asdict() | {"area": width * height, "segment": []})
    turns = [
        {"id": turn, "question": question, "answer": answer}
        for turn, (question, answer) in enumerate(zip(game.questions, game.answers, strict=True))
    ]
    return {
        "id": game.id,
        "status": game.status,
        "image": game.picture._asdict() | {"coco_url": _coco_url(game.picture.file_name)},
        "object_id": game.objects[game.target].id,
        "objects": objects,
        "qas": turns,
    }


def as_played(game: Game, dialogue: Dialogue, guess: int) -> Game:
    """Return `game` with a new dialogue and its outcome instead of the recorded ones.

    `guess` is the index of the object that was picked after the new dialogue.
    """
    return game._replace(
        status="success" if guess == game.target else "failure",
        questions=[question for question, _ in dialogue],
        answers=[answer for _, answer in dialogue],
    )


def played_game_as_json(game: Game, dialogue: Dialogue, guess: int) -> dict[str, Any]:
    """Return what `as_played` does, in layout A and with the id of the object that was picked."""
    return as_layout_a(as_played(game, dialogue, guess)) | {"guess_object_id": game.objects[guess].id}


def _read_lines(
    path: Path, line_type: type[Parsed], convert: Callable[[Parsed], Result]
) -> Iterator[tuple[int, Result]]:
    """Parse each non-blank line as `line_type`, and yield its number and what `convert` makes of it."""
    decoder = msgspec.json.Decoder(line_type, strict=False)  # not strict, so that "7" is a valid id
    number = 0
    try:
        with open_decompressed(path) as file:
            # One byte more than the limit is enough to detect a line that is too long.
            while line := file.readline(MAX_LINE_BYTES + 1):
                number += 1
                if len(line) > MAX_LINE_BYTES:
                    raise ValueError(
                        f"the line is longer than {MAX_LINE_BYTES:,} bytes; each game needs its own"
                    )
                line = line.removeprefix(_BYTE_ORDER_MARK)
                if line and not line.isspace():
                    check_json_depth(line)
                    yield number, convert(decoder.decode(line))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        # Decompression failed while the next line was being read, before `number` was incremented.
        raise GuessWhatError(
            f"{path}, line {number + 1}: the file is cut short or damaged ({error}); fetch it again"
        ) from error
    except (msgspec.DecodeError, ValueError, GuessWhatError) as error:
        raise GuessWhatError(f"{path}, line {number}: {_explain(error)}") from error
    except OSError as error:
        raise GuessWhatError(f"{path}: {error.strerror}") from error


def _explain(error: Exception) -> str:
    """Return what is wrong with a line, in words for the user."""
    if _COLUMNS_ERROR.search(str(error)):
        return f"{error}. {_COLUMNS_ADVICE}"
    # Not `isinstance`: DecodeError's subclass ValidationError means valid JSON with a wrong field, and its
    # own message says which.
    if type(error) in (msgspec.DecodeError, UnicodeDecodeError):
        return f"this line is not UTF-8 JSON, or not the whole of it. {ADVICE_ON_FORMATS}"
    return str(error)


def _to_game(raw: _RawGame) -> Game:
    """Check a parsed line, and return its game. Raise ValueError if the game is not valid."""
    status = raw.status.strip().lower()
    if status not in STATUSES:
        raise ValueError(f"status {raw.status!r} is not one of {', '.join(STATUSES)}")
    image = _either(raw.image, raw.picture, "`image` or `picture`")
    if image.width <= 0 or image.height <= 0:
        raise ValueError(f"the picture's size, {image.width} x {image.height}, is not positive")

    objects = _sorted_objects(raw)
    object_ids = [obj.id for obj in objects]
    if len(set(object_ids)) < len(object_ids):
        repeated_id, _ = Counter(object_ids).most_common(1)[0]
        raise ValueError(f"object {repeated_id} occurs twice")
    if raw.object_id not in object_ids:
        raise ValueError(f"target {raw.object_id} is not among the game's objects")

    picture_id = _either(image.id, raw.picture_id, "`image.id` or `picture_id`")
    questions, answers = _questions_and_answers(raw)
    return Game(
        id=_either(raw.id, raw.dialogue_id, "`id` or `dialogue_id`"),
        status=status,
        picture=Picture(picture_id, image.file_name, image.width, image.height),
        objects=objects,
        target=object_ids.index(raw.object_id),
        questions=questions,
        answers=answers,
    )


def _sorted_objects(raw: _RawGame) -> list[Object]:
    """Return a game's objects sorted by id, because the two layouts need not list them in the same order."""
    if len(raw.objects) > MAX_OBJECTS_IN_A_GAME:
        raise ValueError(f"the game has {len(raw.objects)} objects, and the limit is {MAX_OBJECTS_IN_A_GAME}")
    raw_objects = raw.objects.values() if isinstance(raw.objects, dict) else raw.objects
    objects = []
    for obj in raw_objects:
        object_id = _either(obj.id, obj.object_id, "an object's `id` or `object_id`")
        # Unicode normalisation (NFC) makes names that look the same compare equal.
        objects.append(Object(object_id, normalize("NFC", obj.category), obj.category_id, obj.bbox))
    return sorted(objects, key=lambda obj: obj.id)


def _questions_and_answers(raw: _RawDialogue | _RawGame) -> tuple[list[str], list[str]]:
    questions = [normalize("NFC", _either(turn.question, turn.q, "`question` or `q`")) for turn in raw.qas]
    answers = [read_answer(_either(turn.answer, turn.a, "`answer` or `a`")) for turn in raw.qas]
    return questions, answers


def _either(in_layout_a: Any, in_layout_b: Any, names: str) -> Any:
    """Return whichever of a field's two values is present. `names` is for the error if neither is."""
    if in_layout_a is not None:
        return in_layout_a
    if in_layout_b is not None:
        return in_layout_b
    raise ValueError(f"missing {names}")


def _coco_url(file_name: str) -> str:
    """Return a COCO photo's URL, or "" for any other picture.

    The dataset authors' loader requires the key `coco_url`, but accepts an empty value.
    """
    match = re.fullmatch(r"COCO_([a-z]+\d{4})_\d{12}\.jpg", file_name)
    return f"http://images.cocodataset.org/{match[1]}/{file_name}" if match else ""
