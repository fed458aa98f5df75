"""The dataset's files: read either of its two layouts, write layout A."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from unicodedata import normalize

import msgspec

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import STATUSES, Game, Object, Picture
from guesswhat.data.sources.limits import (
    BOM,
    FORMATS,
    LINE_BYTES,
    OBJECTS,
    Coordinate,
    Id,
    Side,
    check_depth,
    unzipped,
)
from guesswhat.data.typed_text import read_answer

L = TypeVar("L")
T = TypeVar("T")

_SHAPE = (
    "A game needs a record for each turn and each object, not columns: "
    '"qas": [{"question": ..., "answer": ...}], '
    '"objects": [{"id": ..., "category": ..., "category_id": ..., "bbox": ...}]'
)

# Where the layouts name a field differently, A's name stands first. Keys that are not listed are
# skipped unparsed, among them `segment`, which is most of each line.


class _Picture(msgspec.Struct):
    file_name: str
    width: Side
    height: Side
    id: Id | None = None


class _Object(msgspec.Struct):
    category: str
    category_id: Id
    bbox: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    id: Id | None = None
    object_id: Id | None = None


class _Turn(msgspec.Struct):
    question: str | None = None
    q: str | None = None
    answer: str | None = None
    a: str | None = None


class _Dialogue(msgspec.Struct):
    qas: list[_Turn]


class _Line(msgspec.Struct):
    status: str
    object_id: Id
    objects: list[_Object] | dict[str, _Object]
    qas: list[_Turn]
    id: Id | None = None
    dialogue_id: Id | None = None
    image: _Picture | None = None
    picture: _Picture | None = None
    picture_id: Id | None = None


def read_games(path: Path) -> Iterator[tuple[int, Game]]:
    """Yield each game of a JSON-lines file, gzipped or not, with its line number."""
    return _read(path, _Line, _game)


def read_split(path: Path) -> Iterator[tuple[int, Game]]:
    """The same, for a file that must hold a game, and none twice."""
    lines: dict[int, int] = {}
    for line, game in read_games(path):
        if (first := lines.setdefault(game.id, line)) != line:
            raise GuessWhatError(f"{path}, line {line}: game {game.id} occurs twice; see line {first}")
        yield line, game
    if not lines:
        raise GuessWhatError(f"{path}, line 1: holds no game")


def read_whole_games(path: Path) -> Iterator[tuple[Game, dict[str, Any]]]:
    """Yield each game with all that its line holds."""

    def both(line: dict[str, Any]) -> tuple[Game, dict[str, Any]]:
        return _game(msgspec.convert(line, _Line, strict=False)), line

    return (pair for _, pair in _read(path, dict[str, Any], both))


def read_dialogues(path: Path) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each line's questions and answers. It need hold nothing but `qas`."""
    return (turns for _, turns in _read(path, _Dialogue, _turns))


def _read(path: Path, kind: type[L], convert: Callable[[L], T]) -> Iterator[tuple[int, T]]:
    decoder, number = msgspec.json.Decoder(kind, strict=False), 0
    try:
        with unzipped(path) as file:
            for number, line in enumerate(iter(partial(file.readline, LINE_BYTES + 1), b""), 1):
                if len(line) > LINE_BYTES:
                    raise ValueError(f"the line is longer than {LINE_BYTES:,} bytes; each game needs its own")
                if (line := line.removeprefix(BOM)) and not line.isspace():
                    check_depth(line)
                    yield number, convert(decoder.decode(line))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GuessWhatError(
            f"{path}, line {number + 1}: the file is cut short or damaged ({error}); fetch it again"
        ) from error
    except (msgspec.DecodeError, ValueError, GuessWhatError) as error:
        is_json = type(error) not in (msgspec.DecodeError, UnicodeDecodeError)
        cause = error if is_json else f"this line is not UTF-8 JSON, or not the whole of it. {FORMATS}"
        if re.search(r"got `(object|array)` - at `\$\.(qas|objects)", str(error)):
            cause = f"{error}. {_SHAPE}"
        raise GuessWhatError(f"{path}, line {number}: {cause}") from error
    except OSError as error:
        raise GuessWhatError(f"{path}: {error.strerror}") from error


def _either(a: Any, b: Any, names: str) -> Any:
    if a is None and b is None:
        raise ValueError(f"missing {names}")
    return b if a is None else a


def _turns(line: _Dialogue | _Line) -> tuple[list[str], list[str]]:
    questions = [normalize("NFC", _either(turn.question, turn.q, "`question` or `q`")) for turn in line.qas]
    return questions, [read_answer(_either(turn.answer, turn.a, "`answer` or `a`")) for turn in line.qas]


def _game(line: _Line) -> Game:
    if (status := line.status.strip().lower()) not in STATUSES:
        raise ValueError(f"status {line.status!r} is not one of {', '.join(STATUSES)}")
    image = _either(line.image, line.picture, "`image` or `picture`")
    if image.width <= 0 or image.height <= 0:
        raise ValueError(f"the picture's size, {image.width} x {image.height}, is not positive")
    if len(line.objects) > OBJECTS:
        raise ValueError(f"the game has {len(line.objects)} objects, and the limit is {OBJECTS}")
    listed = line.objects.values() if isinstance(line.objects, dict) else line.objects
    # Sorted, because the two layouts need not list a game's objects in the same order.
    objects = sorted(
        Object(
            _either(o.id, o.object_id, "an object's `id` or `object_id`"),
            normalize("NFC", o.category),
            o.category_id,
            o.bbox,
        )
        for o in listed
    )
    ids = [o.id for o in objects]
    if len(set(ids)) < len(ids):
        raise ValueError(f"object {max(ids, key=ids.count)} occurs twice")
    if line.object_id not in ids:
        raise ValueError(f"target {line.object_id} is not among the game's objects")
    picture_id = _either(image.id, line.picture_id, "`image.id` or `picture_id`")
    questions, answers = _turns(line)
    return Game(
        id=_either(line.id, line.dialogue_id, "`id` or `dialogue_id`"),
        status=status,
        picture=Picture(picture_id, image.file_name, image.width, image.height),
        objects=objects,
        target=ids.index(line.object_id),
        questions=questions,
        answers=answers,
    )


def _coco_url(file_name: str) -> str:
    """The authors' loader needs the key, and never opens the address. It is empty for other pictures."""
    found = re.fullmatch(r"COCO_([a-z]+\d{4})_\d{12}\.jpg", file_name)
    return f"http://images.cocodataset.org/{found[1]}/{file_name}" if found else ""


def played_game(game: Game, dialogue: list[tuple[str, str]], guess: int) -> dict[str, Any]:
    """Return the game in layout A, with another dialogue and the index of the object that was guessed."""
    replayed = game._replace(
        status="success" if guess == game.target else "failure",
        questions=[question for question, _ in dialogue],
        answers=[answer for _, answer in dialogue],
    )
    return layout_a(replayed) | {"guess_object_id": game.objects[guess].id}


def layout_a(game: Game) -> dict[str, Any]:
    """Return a game as the paper's dataset writes it, less the outlines of the objects."""
    return {
        "id": game.id,
        "status": game.status,
        "image": game.picture._asdict() | {"coco_url": _coco_url(game.picture.file_name)},
        "object_id": game.objects[game.target].id,
        "objects": [o._asdict() | {"area": o.bbox[2] * o.bbox[3], "segment": []} for o in game.objects],
        "qas": [
            {"id": turn, "question": question, "answer": answer}
            for turn, (question, answer) in enumerate(zip(game.questions, game.answers, strict=True))
        ],
    }
