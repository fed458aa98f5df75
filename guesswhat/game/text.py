"""Bring questions that come as text, from a person or a program, into the game loop of rollout.py.

The loop and the models work on tokens. The classes here adapt text to the loop, and the functions turn
dialogues and lists of objects into the tensors that the Oracle and the Guesser take.

A *turn* is one question and its answer, and a *fact* is the question's tokens followed by the answer's.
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

Candidate = tuple[str, Sequence[float]]  # an object's category, and its box in pixels
Size = tuple[int, int]  # a picture's width and height

_QUESTIONS_AT_ONCE = 512  # the Oracle's batch size in `answer_questions`


class TextOracle(LearnedOracle):
    """The learned Oracle, made safe for questions of any wording.

    It answers N/A to a question with no words. If no training question had an unknown word, the Oracle has
    learned nothing about the token `<unk>`, so a question with an unknown word gets N/A as well.
    """

    def __init__(self, oracle: Oracle, has_met_unknown_words: bool) -> None:
        super().__init__(oracle)
        self.has_met_unknown_words = has_met_unknown_words

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        logits = super().logits(questions, games, turn)  # [games, 3]
        cannot_answer = questions[:, 0] == MARK  # the question is a question mark alone
        if not self.has_met_unknown_words:
            cannot_answer |= (questions == UNKNOWN).any(1)
        not_applicable = torch.eye(len(ANSWERS))[NA - YES]  # logits whose largest is that of N/A
        return torch.where(cannot_answer[:, None], not_applicable, logits)


class TextQuestioner:
    """The game loop's `Questioner` for questions that are written as text. A subclass defines `write`.

    The game's `rules.decoding` are for QGen, the question generator, and so is its limit of
    `rules.max_words`. `self.rules` therefore drops them, and allows the longest question that can be encoded.
    """

    fixed_shapes = False  # a game that has ended leaves the batch

    def __init__(self, vocabulary: Vocabulary, games: int, rules: GameSettings) -> None:
        self.vocabulary = vocabulary
        longest = LONGEST_QUESTION + 1  # with the question mark
        self.rules = GameSettings(rules.max_questions, longest, oracle_noise=rules.oracle_noise)
        self.words = torch.full((games, rules.max_questions, longest), PAD)
        self.dialogues: list[Dialogue] = [[] for _ in range(games)]  # each game's answered turns, as text
        self.cut_turns = 0  # how many texts held several questions, of which only the first was asked
        self._unanswered: dict[int, str] = {}  # by row of the batch: the question that awaits its answer

    def write(self, games: list[int]) -> Sequence[str]:
        """Return the next question of each of these games. An empty one ends its dialogue."""
        raise NotImplementedError

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        """Return the tokens [rows, words] of `write`'s question in each of `games` (rows of the batch).

        `going`, the mask of the dialogues that have not ended, is unused: `games` lists only those.
        """
        words = self.words.numpy()  # the same memory, but much faster to fill one row at a time
        rows = games.tolist()
        for game, text in zip(rows, self.write(rows), strict=True):
            if not text.strip():
                continue  # the row stays padding, which tells the loop to end the game
            tokens = self.vocabulary.encode(text)
            words[game, turn, : len(tokens)] = tokens
            understood = read_turn(text)  # the first question without labels or remarks, and any others
            self._unanswered[game] = understood.question
            if understood.ignored:
                self.cut_turns += 1
        return self.words[games, turn]

    def encode(self, facts: Tensor) -> None:
        """Record the last turn's answers, which are the last tokens of `facts` [all games, words + 1]."""
        fact_lengths = (facts != PAD).sum(1, keepdim=True)  # 0 in a game that has ended
        last_positions = (fact_lengths - 1).clamp_min(0)
        answers = facts.gather(1, last_positions)[:, 0]
        self.record(answers)

    def record(self, answers: Tensor) -> None:
        """Add the questions that wait for an answer to `dialogues`, with these answers [all games].

        The loop does not call `encode` after the last turn, so the caller passes that turn's answers here.
        """
        tokens = answers.tolist()
        for game, question in self._unanswered.items():
            self.dialogues[game].append((question, ANSWERS[tokens[game] - YES]))
        self._unanswered.clear()


class TextDialogues(TextQuestioner):
    """Dialogues that the caller drives a turn at a time, as the RL environment's `step` does.

    All the dialogues begin together. At each turn, call `put` with the questions and then `hear` with the
    answers. This object runs its own game loop, and is also that loop's questioner.
    """

    def __init__(
        self, vocabulary: Vocabulary, games: int, rules: GameSettings, noise_seeds: Tensor | None = None
    ) -> None:
        super().__init__(vocabulary, games, rules)
        self._loop = Dialogues(self, self.rules, noise_seeds=noise_seeds)
        self._texts: Sequence[str] = ()  # `put` leaves the questions here, for the loop to get from `write`

    @property
    def going(self) -> list[int]:
        """The row numbers of the games that have not ended."""
        return [] if self._loop.are_over else self._loop.games.tolist()

    def put(self, texts: Sequence[str]) -> Tensor | None:
        """Take a question for each game that is `going`. An empty question ends its game.

        Return the tokens of the questions that are not empty, or None if no game is left.
        """
        self._texts = texts
        return self._loop.ask()

    def hear(self, answers: Tensor) -> None:
        """Take the answer tokens for the questions that `put` returned. The loop adds any Oracle noise."""
        turn = self._loop.turn
        self._loop.listen(answers)
        self.record(self._loop.answers[:, turn])

    def write(self, games: list[int]) -> Sequence[str]:
        return self._texts

    def encode(self, facts: Tensor) -> None:
        """Do nothing, since `hear` records the answers."""


def candidates(objects: Sequence[Object]) -> list[tuple[str, Box]]:
    """Return the category and the box of each of a game's objects."""
    return [(candidate.category, candidate.bbox) for candidate in objects]


def as_objects(
    objects: Sequence[Candidate],
    size: Size | Sequence[Size],
    vocabulary: Vocabulary,
    crops: Tensor | None = None,
) -> Objects:
    """Return these objects as a batch of one game, with their `crops` (image features) if given.

    `size` is the size of the objects' picture, or a list with a picture's size for each object.
    """
    categories = torch.tensor([[vocabulary.category(category) for category, _ in objects]])  # [1, objects]
    pixel_boxes = torch.tensor([[box for _, box in objects]], dtype=torch.double)  # [1, objects, 4]
    boxes = box_vector(pixel_boxes, torch.tensor(size).double()).float()  # [1, objects, 8]
    present = torch.ones_like(categories).bool()
    # If the project uses them, append each object's ranks within its category ("the second dog").
    game = with_ordinals(Objects(boxes, categories, present), vocabulary)
    return with_crops(game, None if crops is None else crops[None])


def join_games(games: Sequence[Objects]) -> Objects:
    """Join batches of one game each into one batch, padded to the largest number of objects."""
    return Objects(
        boxes=pad_sequence([game.boxes[0] for game in games], batch_first=True),
        categories=pad_sequence([game.categories[0] for game in games], batch_first=True),
        present=pad_sequence([game.present[0] for game in games], batch_first=True),
    )


@torch.no_grad()
def answer_questions(
    oracle: TextOracle,
    vocabulary: Vocabulary,
    questions: Sequence[str],
    objects: Objects,
    targets: Sequence[int],
) -> list[str]:
    """Return the Oracle's answer to each question. Question i is about object `targets[i]` of one game."""
    # Each question becomes a game of its own, in which the target is the only object.
    targets_alone = Objects(
        boxes=objects.boxes[0, targets, None],
        categories=objects.categories[0, targets, None],
        present=objects.present[0, targets, None],
    )
    oracle.begin(targets_alone, torch.zeros(len(targets), dtype=torch.long))
    rows = []
    for index, question in enumerate(questions):
        rows.append(torch.tensor(_encode(question, vocabulary, f"questions[{index}]")))
    words = pad_sequence(rows, batch_first=True)  # [questions, words]
    tokens: list[int] = []
    for games in torch.arange(len(words)).split(_QUESTIONS_AT_ONCE):
        tokens += answer(oracle, words[games], games).tolist()
    return [ANSWERS[token - YES] for token in tokens]


@torch.no_grad()
def guesser_beliefs(
    guesser: Guesser, vocabulary: Vocabulary, dialogues: Sequence[Sequence[tuple[str, str]]], objects: Objects
) -> Tensor:
    """Return the Guesser's probabilities [dialogues, objects] after these dialogues."""
    return guesser(_as_facts(dialogues, vocabulary), objects).softmax(1)


def _as_facts(dialogues: Sequence[Sequence[tuple[str, str]]], vocabulary: Vocabulary) -> Tensor:
    """Return the facts [dialogues, turns, words]: each question's tokens and then its answer's, padded."""
    encoded = [_encode_dialogue(dialogue, vocabulary) for dialogue in dialogues]
    most_turns = max(len(dialogue) for dialogue in encoded)
    most_words = max((len(fact) for dialogue in encoded for fact in dialogue), default=1)
    facts = torch.full((len(encoded), max(1, most_turns), most_words), PAD)
    array = facts.numpy()  # the same memory, but much faster to fill one row at a time
    for game, dialogue in enumerate(encoded):
        for turn, fact in enumerate(dialogue):
            array[game, turn, : len(fact)] = fact
    return facts


def _encode_dialogue(dialogue: Sequence[tuple[str, str]], vocabulary: Vocabulary) -> list[list[int]]:
    """Return the tokens of each turn. The dialogue may come from a user, so its form is checked."""
    facts = []
    for index, turn in enumerate(dialogue):
        if not isinstance(turn, tuple | list) or len(turn) != 2:
            raise GuessWhatError(f"dialogue[{index}]: {turn!r} is not allowed; use (question, answer)")
        question, reply = turn
        question_tokens = _encode(question, vocabulary, f"dialogue[{index}]")
        answer_token = YES + ANSWERS.index(read_answer(reply))
        facts.append([*question_tokens, answer_token])
    return facts


def _encode(question: str, vocabulary: Vocabulary, name: str) -> list[int]:
    """Return the question's tokens. `name` says in an error message where the question came from."""
    if not isinstance(question, str):
        raise GuessWhatError(f"{name}: {question!r} is not allowed; a question is text")
    return vocabulary.encode(question)
