"""The dataset's files: read either of its two layouts, write layout A."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from guesswhat.data.records import ANSWERS, STATUSES, Game, Object, Picture
from guesswhat.errors import GuessWhatError

L = TypeVar("L")
T = TypeVar("T")

# Where the layouts name a field differently, A's name stands first. Keys that are not listed are
# skipped unparsed, among them `segment`, which is most of each line.


class _Picture(msgspec.Struct):
    file_name: str
    width: int
    height: int
    id: int | None = None


class _Object(msgspec.Struct):
    category: str
    category_id: int
    bbox: tuple[float, float, float, float]
    id: int | None = None
    object_id: int | None = None


class _Turn(msgspec.Struct):
    question: str | None = None
    q: str | None = None
    answer: str | None = None
    a: str | None = None


class _Dialogue(msgspec.Struct):
    qas: list[_Turn]


class _Line(msgspec.Struct):
    status: str
    object_id: int
    objects: list[_Object] | dict[str, _Object]
    qas: list[_Turn]
    id: int | None = None
    dialogue_id: int | None = None
    image: _Picture | None = None
    picture: _Picture | None = None
    picture_id: int | None = None


_ANSWERS = {answer.lower(): answer for answer in ANSWERS} | {"na": "N/A"}


def read_games(path: Path) -> Iterator[tuple[int, Game]]:
    """Yield each game of a JSON-lines file, gzipped or not, with its line number."""
    return _read(path, _Line, _game)


def read_dialogues(path: Path) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each line's questions and answers. It need hold nothing but `qas`."""
    return (turns for _, turns in _read(path, _Dialogue, _turns))


def _read(path: Path, kind: type[L], convert: Callable[[L], T]) -> Iterator[tuple[int, T]]:
    decoder, number = msgspec.json.Decoder(kind, strict=False), 0
    try:
        with path.open("rb") as raw:
            lines = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            for number, line in enumerate(lines, 1):
                if not line.isspace():
                    yield number, convert(decoder.decode(line.removeprefix(b"\xef\xbb\xbf")))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GuessWhatError(
            f"{path}, line {number + 1}: the file is cut short or damaged ({error}); fetch it again"
        ) from error
    except (msgspec.DecodeError, ValueError) as error:
        raise GuessWhatError(f"{path}, line {number}: {error}") from error
    except OSError as error:
        raise GuessWhatError(f"{path}: {error.strerror}") from error


def _either(a: Any, b: Any, names: str) -> Any:
    if a is None and b is None:
        raise ValueError(f"missing {names}")
    return b if a is None else a


def _answer(turn: _Turn) -> str:
    answer = _either(turn.answer, turn.a, "`answer` or `a`")
    try:
        return _ANSWERS[answer.strip().lower()]
    except KeyError:
        raise ValueError(f"answer {answer!r} is not one of {', '.join(ANSWERS)}") from None


def _turns(line: _Dialogue | _Line) -> tuple[list[str], list[str]]:
    return [_either(t.question, t.q, "`question` or `q`") for t in line.qas], [_answer(t) for t in line.qas]


def _game(line: _Line) -> Game:
    if line.status not in STATUSES:
        raise ValueError(f"status {line.status!r} is not one of {', '.join(STATUSES)}")
    image = _either(line.image, line.picture, "`image` or `picture`")
    if image.width <= 0 or image.height <= 0:
        raise ValueError(f"the picture's size, {image.width} x {image.height}, is not positive")
    listed = line.objects.values() if isinstance(line.objects, dict) else line.objects
    # Sorted, because the two layouts need not list a game's objects in the same order.
    objects = sorted(
        Object(
            _either(o.id, o.object_id, "an object's `id` or `object_id`"), o.category, o.category_id, o.bbox
        )
        for o in listed
    )
    ids = [o.id for o in objects]
    if line.object_id not in ids:
        raise ValueError(f"target {line.object_id} is not among the game's objects")
    picture_id = _either(image.id, line.picture_id, "`image.id` or `picture_id`")
    questions, answers = _turns(line)
    return Game(
        id=_either(line.id, line.dialogue_id, "`id` or `dialogue_id`"),
        status=line.status,
        picture=Picture(picture_id, image.file_name, image.width, image.height),
        objects=objects,
        target=ids.index(line.object_id),
        questions=questions,
        answers=answers,
    )


def layout_a(game: Game) -> dict[str, Any]:
    """Return a game as the paper's dataset writes it, less the outlines of the objects."""
    return {
        "id": game.id,
        "status": game.status,
        "image": game.picture._asdict(),
        "object_id": game.objects[game.target].id,
        "objects": [o._asdict() | {"area": o.bbox[2] * o.bbox[3], "segment": []} for o in game.objects],
        "qas": [
            {"id": turn, "question": question, "answer": answer}
            for turn, (question, answer) in enumerate(zip(game.questions, game.answers, strict=True))
        ],
    }
