"""One game in each of the three modes, whatever shows it."""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import torch

from guesswhat.agent.conversation import Conversation
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import GameSettings
from guesswhat.config.titles import title
from guesswhat.data.sources.layouts import played_game
from guesswhat.game import rollout
from guesswhat.game.text import TextDialogues
from guesswhat.play.arena import Arena, Playable
from guesswhat.play.photos import Photo
from guesswhat.play.saved import add_games

YOU = "you"


class OutOfTurn(GuessWhatError):
    """The move is well formed, but the game is not waiting for it."""


@dataclass
class Board:
    """What one questioner has asked, believes and guessed."""

    player: str
    seed: int | None = None  # of the run
    temperature: float | None = None
    sampling_seed: int | None = None
    dialogue: list[tuple[str, str]] = field(default_factory=list)
    question: str | None = None
    belief: list[float] | None = None
    guess: int | None = None
    unknown_words: list[str] = field(default_factory=list)  # of the last question that was typed

    @property
    def title(self) -> str:
        return "You" if self.seed is None else title(self.player)

    def follow(self, conversation: Conversation) -> None:
        self.dialogue, self.question = conversation.dialogue, conversation.ask()
        self.belief = conversation.belief()
        self.guess = None if self.question else conversation.guess()


class InteractiveGame:
    """`moves` are the methods that may be called now. When there are none, the game is over."""

    answerer = "oracle"

    def __init__(self, arena: Arena, scene: Playable) -> None:
        self.arena, self.scene, self.saved = arena, scene, False
        self.boards: list[Board] = []
        self.moves: list[str] = []
        self.turn = 0  # counts the changes, so that a move can say which state it was meant for
        self._target: int | None = None

    @property
    def can_undo(self) -> bool:
        return False

    def undo(self) -> None:
        raise OutOfTurn("undo is out of turn: there is no answer to take back")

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
            "boards": [asdict(board) | {"title": board.title} for board in self.boards],
            "turn": self.turn,
            "can_undo": self.can_undo,
            "target": target,
            "saved": self.saved,
        }

    def save(self) -> None:
        if self.moves or self._target is None:
            raise OutOfTurn("save is out of turn: the game is not over")
        if self.saved:
            return
        games, scene = [], self.scene.keep(self.arena.saved) if isinstance(self.scene, Photo) else self.scene
        for board in self.boards:
            assert board.guess is not None
            game = played_game(scene._replace(target=self._target), board.dialogue, board.guess)
            who = {"questioner": board.player, "answerer": self.answerer}
            how = {key: getattr(board, key) for key in ("seed", "temperature", "sampling_seed")}
            games.append(game | who | how)
        add_games(self.arena.saved, games)
        self.saved = True


class BeTheOracle(InteractiveGame):
    """The person answers, and tells which object it was only after the guess."""

    answerer = YOU

    def __init__(self, arena: Arena, scene: Playable) -> None:
        super().__init__(arena, scene)
        self.boards = [Board(arena.method, arena.seed, temperature=0.0)]
        self._replay([])

    @property
    def can_undo(self) -> bool:
        return not self.saved and bool(self.boards[0].dialogue or not self.moves)

    def undo(self) -> None:
        """Take back the last answer, or the choice of the target."""
        if not self.can_undo:
            super().undo()
        answers = [answer for _, answer in self.boards[0].dialogue]
        self._replay(answers[:-1] if self.moves else answers)

    def _replay(self, answers: list[str]) -> None:
        self._conversation = self.arena.start(self.scene, self.arena.method, self.arena.seed)
        self._target = None
        self._go_on()
        for answer in answers:
            self.answer(answer)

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
    """Each run plays the whole game with the learned Oracle."""

    def __init__(
        self,
        arena: Arena,
        scene: Playable,
        target: int,
        runs: Sequence[tuple[str, int | None]],
        temperature: float,
    ) -> None:
        super().__init__(arena, scene)
        self._target = self._object(target)
        for method, wish in runs:
            seed = arena.seed_of(method, wish)
            sampling_seed = random.getrandbits(31) if temperature else None
            self.boards.append(board := Board(method, seed, float(temperature), sampling_seed))
            conversation = arena.start(scene, method, seed, temperature, sampling_seed)
            while question := conversation.ask():
                conversation.listen(conversation.oracle(question, target))
            board.follow(conversation)


class Ask(InteractiveGame):
    """The person asks the learned Oracle about a target that is drawn at random."""

    def __init__(self, arena: Arena, scene: Playable) -> None:
        super().__init__(arena, scene)
        self._target, self.boards = random.randrange(len(scene.objects)), [Board(YOU)]
        conversation = arena.start(scene, arena.method, arena.seed)
        self._oracle = conversation._oracle
        self._oracle.begin(conversation._objects, torch.tensor([self._target]))
        self._game = TextDialogues(arena.vocabulary, 1, GameSettings(arena.max_questions))
        self.moves = ["ask", "choose"]

    def ask(self, question: str) -> None:
        self._expect("ask")
        board, vocabulary, game = self.boards[0], self.arena.vocabulary, self._game
        if len(vocabulary.words_of(question)) == 1 or (words := game.put([question])) is None:
            raise GuessWhatError("the question has no words")
        game.hear(rollout.answer(self._oracle, words, torch.tensor([0])))
        board.dialogue, board.unknown_words = list(game.dialogues[0]), vocabulary.unknown_words(question)
        if not game.going:
            self.moves = ["choose"]

    def choose(self, index: int) -> None:
        self._expect("choose")
        self.boards[0].guess, self.moves = self._object(index), []
