"""One game in each of the three modes, whatever shows it."""

import random
from dataclasses import asdict, dataclass, field
from typing import Any

from guesswhat.agent.conversation import Conversation
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.records import Game
from guesswhat.data.games.vocabulary import tokenize
from guesswhat.play.project import TrainedProject

YOU = "you"


class OutOfTurn(GuessWhatError):
    """The move is well formed, but the game is not waiting for it."""


@dataclass
class Board:
    """What one questioner has asked, believes and guessed."""

    player: str
    dialogue: list[tuple[str, str]] = field(default_factory=list)
    question: str | None = None
    belief: list[float] | None = None
    guess: int | None = None
    unknown_words: list[str] = field(default_factory=list)  # of the last question that was typed

    def follow(self, conversation: Conversation) -> None:
        self.dialogue, self.question = conversation.dialogue, conversation.ask()
        self.belief = conversation.belief()
        self.guess = None if self.question else conversation.guess()


class InteractiveGame:
    """`moves` are the methods that may be called now. When there are none, the game is over."""

    answerer = "oracle"

    def __init__(self, project: TrainedProject, scene: Game) -> None:
        self.project, self.scene, self.saved = project, scene, False
        self.boards: list[Board] = []
        self.moves: list[str] = []
        self._target: int | None = None

    def answer(self, answer: str) -> None:
        self._expect("answer")

    def ask(self, question: str) -> None:
        self._expect("ask")

    def choose(self, index: int) -> None:
        self._expect("choose")

    def _expect(self, move: str) -> None:
        if move not in self.moves:
            now = f"waits for {' or '.join(self.moves)}" if self.moves else "is over"
            raise OutOfTurn(f"{move} is out of turn: the game {now}")

    def _object(self, index: int) -> int:
        if not 0 <= index < len(self.scene.objects):
            raise GuessWhatError(f"object {index} is not allowed; use 0 to {len(self.scene.objects) - 1}")
        return index

    def view(self) -> dict[str, Any]:
        """Return all that the person may know."""
        target = None if self.moves else self._target
        return {
            "moves": self.moves,
            "boards": list(map(asdict, self.boards)),
            "target": target,
            "saved": self.saved,
        }

    def save(self) -> None:
        if self.moves or self._target is None:
            raise OutOfTurn("save is out of turn: the game is not over")
        games: list[tuple[Game, dict[str, object]]] = []
        for board in self.boards:
            assert board.guess is not None
            game = self.scene._replace(
                status="success" if board.guess == self._target else "failure",
                target=self._target,
                questions=[question for question, _ in board.dialogue],
                answers=[answer for _, answer in board.dialogue],
            )
            who = {"questioner": board.player, "answerer": self.answerer}
            games.append((game, {"guess_object_id": game.objects[board.guess].id, **who}))
        if not self.saved:
            self.project.save(games)
        self.saved = True


class BeTheOracle(InteractiveGame):
    """The person answers, and tells which object it was only after the guess."""

    answerer = YOU

    def __init__(self, project: TrainedProject, scene: Game) -> None:
        super().__init__(project, scene)
        self._conversation, self.boards = project.start(scene, project.method), [Board(project.method)]
        self._go_on()

    def _go_on(self) -> None:
        self.boards[0].follow(self._conversation)
        self.moves = ["answer" if self.boards[0].question else "choose"]

    def answer(self, answer: str) -> None:
        self._expect("answer")
        self._conversation.listen(answer)
        self._go_on()

    def choose(self, index: int) -> None:
        self._expect("choose")
        self._target, self.moves = self._object(index), []


class Watch(InteractiveGame):
    """Each method plays the whole game with the learned Oracle."""

    def __init__(
        self, project: TrainedProject, scene: Game, target: int, methods: list[str], temperature: float
    ) -> None:
        super().__init__(project, scene)
        self._target, self.boards = self._object(target), [Board(method) for method in methods]
        for board in self.boards:
            conversation = project.start(scene, board.player, temperature)
            while question := conversation.ask():
                conversation.listen(conversation.oracle(question, target))
            board.follow(conversation)


class Ask(InteractiveGame):
    """The person asks the learned Oracle about a target that is drawn at random."""

    def __init__(self, project: TrainedProject, scene: Game) -> None:
        super().__init__(project, scene)
        self._conversation, self.boards = project.start(scene, project.method), [Board(YOU)]
        self._target = self._secret = random.randrange(len(scene.objects))
        self.moves = ["ask", "choose"]

    def ask(self, question: str) -> None:
        self._expect("ask")
        board, words = self.boards[0], tokenize(question)
        if len(words) == 1:
            raise GuessWhatError("the question has no words")
        board.dialogue.append((question, self._conversation.oracle(question, self._secret)))
        board.unknown_words = [word for word in words if word not in self.project.vocabulary.words]
        if len(board.dialogue) == self.project.max_questions:
            self.moves = ["choose"]

    def choose(self, index: int) -> None:
        self._expect("choose")
        self.boards[0].guess, self.moves = self._object(index), []
