"""Put questions, dialogues and objects to the Oracle and the Guesser as plain values."""

import logging
import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from guesswhat.agent.typed import TextOracle
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.records import ANSWERS, Game, read_answer
from guesswhat.data.games.tensors import Objects, box_vector
from guesswhat.data.games.vocabulary import PAD, YES, Vocabulary
from guesswhat.game.rollout import answer
from guesswhat.models.guesser import Guesser

log = logging.getLogger(__name__)

Candidate = tuple[str, Sequence[float]]  # a category, and a box: x, y, width and height in pixels
Size = tuple[int, int]  # a picture's width and height
Scene = tuple[Sequence[tuple[str, str]], Sequence[Candidate], Size]  # a dialogue, with what it is about

_AT_ONCE = 512


def candidates(game: Game) -> list[tuple[str, tuple[float, float, float, float]]]:
    return [(each.category, each.bbox) for each in game.objects]


def as_objects(
    objects: Sequence[Candidate], size: Size | Sequence[Size], vocabulary: Vocabulary, name: str = "objects"
) -> Objects:
    """Return one row of objects. `size` is their picture's, or holds a size for each."""
    boxes, numbers = [], []
    for index, candidate in enumerate(objects):
        try:
            category, (x, y, width, height) = candidate
            boxes.append([float(value) for value in (x, y, width, height)])
            if not isinstance(category, str) or not all(map(math.isfinite, boxes[-1])):
                raise ValueError
        except (TypeError, ValueError):
            raise GuessWhatError(
                f"{name}[{index}]: {candidate!r} is not allowed; use (category, (x, y, width, height))"
            ) from None
        if category not in vocabulary.categories:
            log.warning(
                "%s[%d]: training never saw the category %r, so only its box tells", name, index, category
            )
        numbers.append(vocabulary.category(category))
    if not boxes:
        raise GuessWhatError(f"{name}: the list is empty")
    vectors = box_vector(torch.tensor([boxes], dtype=torch.double), _sizes(size, len(boxes))).float()
    return Objects(vectors, torch.tensor([numbers]), torch.ones(1, len(boxes), dtype=torch.bool))


def _sizes(size: Size | Sequence[Size], count: int) -> Tensor:
    try:
        sizes = torch.tensor(size, dtype=torch.double)
        if sizes.shape in ((2,), (count, 2)) and (sizes > 0).all():
            return sizes
    except (TypeError, ValueError):
        pass
    raise GuessWhatError(f"size: {size!r} is not allowed; use the picture's (width, height), in pixels")


def _encode(question: str, vocabulary: Vocabulary, name: str) -> list[int]:
    if not isinstance(question, str):
        raise GuessWhatError(f"{name}: {question!r} is not allowed; a question is text")
    return vocabulary.encode(question)


@torch.no_grad()
def answer_questions(
    oracle: TextOracle,
    vocabulary: Vocabulary,
    questions: Sequence[str],
    targets: Sequence[Candidate],
    size: Size | Sequence[Size],
) -> list[str]:
    if isinstance(questions, str) or len(questions) != len(targets):
        raise GuessWhatError(
            "questions and targets must be lists of the same length, with a target for each question"
        )
    if not len(questions):
        return []
    objects = as_objects(targets, size, vocabulary, "targets")
    oracle.begin(Objects(*(column.transpose(0, 1) for column in objects)), torch.zeros(len(targets)).long())
    words = [torch.tensor(_encode(each, vocabulary, f"questions[{n}]")) for n, each in enumerate(questions)]
    padded, parts = pad_sequence(words, batch_first=True), torch.arange(len(words)).split(_AT_ONCE)
    return [ANSWERS[n - YES] for games in parts for n in answer(oracle, padded[games], games).tolist()]


@torch.no_grad()
def read_dialogues(guesser: Guesser, vocabulary: Vocabulary, scenes: Sequence[Scene]) -> Tensor:
    """Return the Guesser's probabilities [scenes, objects]."""
    dialogues = [_facts(dialogue, vocabulary) for dialogue, _, _ in scenes]
    longest = max((len(fact) for dialogue in dialogues for fact in dialogue), default=1)
    facts = torch.full((len(scenes), max(1, *map(len, dialogues)), longest), PAD)
    filled = facts.numpy()  # the same memory, and faster to fill
    for game, dialogue in enumerate(dialogues):
        for turn, fact in enumerate(dialogue):
            filled[game, turn, : len(fact)] = fact
    columns = zip(*(as_objects(objects, size, vocabulary) for _, objects, size in scenes), strict=True)
    objects = Objects(*(pad_sequence([row[0] for row in column], batch_first=True) for column in columns))
    return guesser(facts, objects).softmax(1)


def _facts(dialogue: Sequence[tuple[str, str]], vocabulary: Vocabulary) -> list[list[int]]:
    facts = []
    for index, turn in enumerate(dialogue):
        if not isinstance(turn, tuple | list) or len(turn) != 2:
            raise GuessWhatError(f"dialogue[{index}]: {turn!r} is not allowed; use (question, answer)")
        facts.append(
            [*_encode(turn[0], vocabulary, f"dialogue[{index}]"), YES + ANSWERS.index(read_answer(turn[1]))]
        )
    return facts
