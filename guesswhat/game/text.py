"""Questions that come as text, from a person or a program: their place in the game loop, and their Oracle.

Put questions, dialogues and objects to the Oracle and the Guesser as plain values.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import GameSettings
from guesswhat.data.records import ANSWERS, Box, Dialogue, Object
from guesswhat.data.tensors import Objects, box_vector, with_crops, with_ordinals
from guesswhat.data.typed_text import read_answer, read_turn
from guesswhat.data.vocabulary import MARK, NA, PAD, UNKNOWN, YES, Vocabulary
from guesswhat.data.wording import LONGEST_QUESTION
from guesswhat.game.players import LearnedOracle
from guesswhat.game.rollout import Dialogues, answer
from guesswhat.models.guesser import Guesser
from guesswhat.models.oracle import Oracle


class TextOracle(LearnedOracle):
    """Answers N/A to a question with no words, and to an unknown word unless it `has_met_unknown_words`."""

    def __init__(self, oracle: Oracle, has_met_unknown_words: bool) -> None:
        super().__init__(oracle)
        self.has_met_unknown_words = has_met_unknown_words

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        logits, is_beyond_it = super().logits(questions, games, turn), questions[:, 0] == MARK
        if not self.has_met_unknown_words:
            is_beyond_it |= (questions == UNKNOWN).any(1)
        return logits.where(~is_beyond_it[:, None], torch.eye(len(ANSWERS))[NA - YES])


class TextDialogues:
    """Dialogues that begin together, a turn at a time: `put`, and then `hear`. A question may be long."""

    fixed = False

    def __init__(
        self, vocabulary: Vocabulary, games: int, rules: GameSettings, noise_seeds: Tensor | None = None
    ) -> None:
        rules = GameSettings(rules.max_questions, LONGEST_QUESTION + 1, oracle_noise=rules.oracle_noise)
        self.vocabulary, self.texts = vocabulary, dict[int, str]()
        self.words = torch.full((games, rules.max_questions, rules.max_words), PAD)
        self.dialogues: list[Dialogue] = [
            [] for _ in range(games)
        ]  # with the questions that the Oracle was asked
        self.loop = Dialogues(self, rules, noise_seeds=noise_seeds)

    @property
    def going(self) -> list[int]:
        return [] if self.loop.are_over else self.loop.games.tolist()

    def put(self, texts: Sequence[str]) -> Tensor | None:
        """Take a question for each game that is `going`. An empty one ends it; return the others' tokens."""
        self.texts = {game: text for game, text in zip(self.going, texts, strict=True) if text.strip()}
        return self.loop.ask()

    def hear(self, answers: Tensor) -> None:
        self.loop.listen(answers)
        heard = self.loop.answers[:, self.loop.turn - 1].tolist()
        for game, text in self.texts.items():
            self.dialogues[game].append((read_turn(text).question, ANSWERS[heard[game] - YES]))

    # The rest makes it the loop's questioner.

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        words = self.words.numpy()  # the same memory, and faster to fill
        for game, text in self.texts.items():
            tokens = self.vocabulary.encode(text)
            words[game, turn, : len(tokens)] = tokens
        return self.words[games, turn]

    def encode(self, facts: Tensor) -> None:
        pass


Candidate = tuple[str, Sequence[float]]  # a category, and a box in pixels
Size = tuple[int, int]  # a picture's width and height

_AT_ONCE = 512


def candidates(objects: Sequence[Object]) -> list[tuple[str, Box]]:
    return [(each.category, each.bbox) for each in objects]


def as_objects(
    objects: Sequence[Candidate],
    size: Size | Sequence[Size],
    vocabulary: Vocabulary,
    crops: Tensor | None = None,
) -> Objects:
    """Return one row of objects. `size` is their picture's, or holds a size for each."""
    categories = torch.tensor([[vocabulary.category(category) for category, _ in objects]])
    boxes = box_vector(
        torch.tensor([[box for _, box in objects]], dtype=torch.double), torch.tensor(size).double()
    )
    row = with_ordinals(Objects(boxes.float(), categories, torch.ones_like(categories).bool()), vocabulary)
    return with_crops(row, None if crops is None else crops[None])


def as_batch(rows: Sequence[Objects]) -> Objects:
    columns = zip(*rows, strict=True)
    return Objects(*(pad_sequence([row[0] for row in column], batch_first=True) for column in columns))


def _encode(question: str, vocabulary: Vocabulary, name: str) -> list[int]:
    if not isinstance(question, str):
        raise GuessWhatError(f"{name}: {question!r} is not allowed; a question is text")
    return vocabulary.encode(question)


@torch.no_grad()
def answer_questions(
    oracle: TextOracle,
    vocabulary: Vocabulary,
    questions: Sequence[str],
    objects: Objects,
    targets: Sequence[int],
) -> list[str]:
    """Each question is about its target, an index into the one row of `objects`."""
    oracle.begin(Objects(*(column[0, targets, None] for column in objects)), torch.zeros(len(targets)).long())
    words = [torch.tensor(_encode(each, vocabulary, f"questions[{n}]")) for n, each in enumerate(questions)]
    padded, parts = pad_sequence(words, batch_first=True), torch.arange(len(words)).split(_AT_ONCE)
    return [ANSWERS[n - YES] for games in parts for n in answer(oracle, padded[games], games).tolist()]


@torch.no_grad()
def read_dialogues(
    guesser: Guesser, vocabulary: Vocabulary, dialogues: Sequence[Sequence[tuple[str, str]]], objects: Objects
) -> Tensor:
    """Return the Guesser's probabilities [dialogues, objects]."""
    return guesser(as_facts(dialogues, vocabulary), objects).softmax(1)


def as_facts(dialogues: Sequence[Sequence[tuple[str, str]]], vocabulary: Vocabulary) -> Tensor:
    encoded = [_facts(dialogue, vocabulary) for dialogue in dialogues]
    longest = max((len(fact) for dialogue in encoded for fact in dialogue), default=1)
    facts = torch.full((len(encoded), max(1, *map(len, encoded)), longest), PAD)
    filled = facts.numpy()  # the same memory, and faster to fill
    for game, dialogue in enumerate(encoded):
        for turn, fact in enumerate(dialogue):
            filled[game, turn, : len(fact)] = fact
    return facts


def _facts(dialogue: Sequence[tuple[str, str]], vocabulary: Vocabulary) -> list[list[int]]:
    facts = []
    for index, turn in enumerate(dialogue):
        if not isinstance(turn, tuple | list) or len(turn) != 2:
            raise GuessWhatError(f"dialogue[{index}]: {turn!r} is not allowed; use (question, answer)")
        facts.append(
            [*_encode(turn[0], vocabulary, f"dialogue[{index}]"), YES + ANSWERS.index(read_answer(turn[1]))]
        )
    return facts
