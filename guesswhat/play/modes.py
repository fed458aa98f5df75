"""The three modes in which a person can play one game. server.py and terminal.py show them.

In a game, a questioner asks about a picture's objects to find the target, which only the Oracle knows. The
Oracle answers Yes, No or N/A, and at the end the questioner guesses. Objects are named by their index.
The `Arena` supplies the trained agents and the *scenes*, each of which is a picture with its objects.
"""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from guesswhat.agent.conversation import Conversation
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.titles import title
from guesswhat.data.sources.layouts import played_game_as_json
from guesswhat.data.typed_text import read_turn
from guesswhat.play.arena import Arena, Playable
from guesswhat.play.examples import example_questions
from guesswhat.play.photos import Photo
from guesswhat.play.saved import add_games

YOU = "you"  # the person's name as a player
HIGHEST_TEMPERATURE = 10  # the highest sampling temperature that a person may choose in `Watch`


class OutOfTurn(GuessWhatError):
    """The move is well formed, but the game is not waiting for it."""


@dataclass
class Board:
    """What one questioner has asked, believes and guessed."""

    player: str  # a method's name, or YOU
    seed: int | None = None  # the agent's training seed; None for the person
    temperature: float | None = None  # the temperature at which the agent samples its words; 0 is greedy
    sampling_seed: int | None = None  # the seed of that sampling
    dialogue: list[tuple[str, str]] = field(default_factory=list)  # questions and answers
    question: str | None = None  # the question that waits for an answer
    belief: list[float] | None = None  # the agent's probability for each object
    guess: int | None = None
    # If the person last typed several questions at once, these are the ones that the Oracle did not answer.
    ignored_questions: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return "You" if self.seed is None else title(self.player)

    def update_from(self, conversation: Conversation) -> None:
        """Copy the agent's dialogue and belief, and have it ask its next question or else make its guess."""
        self.dialogue = conversation.dialogue
        self.question = conversation.ask()
        self.belief = conversation.belief()
        self.guess = None if self.question else conversation.guess()


class InteractiveGame:
    """The base class of the three modes. A mode overrides the moves that it allows.

    The attribute `moves` lists which of the methods `answer`, `ask` and `choose` may be called now. When it
    is empty, the game is over. The versions of those methods in this class only raise `OutOfTurn`, since a
    mode never lists a move that it does not override.
    """

    answerer = "oracle"  # who answered, as a saved game records it

    def __init__(self, arena: Arena, scene: Playable) -> None:
        self.arena = arena
        self.scene = scene
        self.boards: list[Board] = []  # one for each questioner
        self.moves: list[str] = []
        # How many moves have been made. The server counts them, to refuse a move from an outdated page.
        self.turn = 0
        self.saved = False
        self._target: int | None = None

    def answer(self, answer: str) -> None:
        """Answer the agent's question."""
        self._expect("answer")

    def ask(self, question: str) -> None:
        """Ask the learned Oracle a question."""
        self._expect("ask")

    def choose(self, index: int) -> None:
        """End the game by naming an object: the person's guess, or the target that the person had in mind."""
        self._expect("choose")

    @property
    def can_undo(self) -> bool:
        return False

    def undo(self) -> None:
        """Take back the last move."""
        raise OutOfTurn("There is no answer to take back.")

    def view(self) -> dict[str, Any]:
        """Return all that the person may know, ready for JSON. The target is hidden until the end."""
        return {
            "moves": self.moves,
            "boards": [asdict(board) | {"title": board.title} for board in self.boards],
            "turn": self.turn,
            "can_undo": self.can_undo,
            "target": None if self.moves else self._target,
            "saved": self.saved,
        }

    def save(self) -> None:
        """Add the finished game to the file of saved games, with a line for each questioner."""
        if self.moves or self._target is None:
            raise OutOfTurn("The game is not over, so it cannot be saved yet.")
        if self.saved:
            return
        # A user's photo is written to the disk now, since the saved game refers to its file.
        game = self.scene.save_beside(self.arena.saved) if isinstance(self.scene, Photo) else self.scene
        # A category gets the same id in every saved game, whether it is in a test picture or in a photo.
        objects = [item._replace(category_id=self.arena.category_id(item.category)) for item in game.objects]
        game = game._replace(objects=objects, target=self._target)
        lines = []
        for board in self.boards:
            assert board.guess is not None
            how_it_was_played = {
                "questioner": board.player,
                "answerer": self.answerer,
                "seed": board.seed,
                "temperature": board.temperature,
                "sampling_seed": board.sampling_seed,
            }
            lines.append(played_game_as_json(game, board.dialogue, board.guess) | how_it_was_played)
        add_games(self.arena.saved, lines)
        self.saved = True

    def _expect(self, move: str) -> None:
        """Raise an error unless the game waits for this move."""
        if move not in self.moves:
            state = f"waits for {' or '.join(self.moves)}" if self.moves else "is over"
            raise OutOfTurn(f'The move "{move}" cannot be made now, because the game {state}.')

    def _check_object(self, index: int) -> None:
        if not 0 <= index < len(self.scene.objects):
            last = len(self.scene.objects) - 1
            raise GuessWhatError(f"This picture has no object {index}. Use an index from 0 to {last}.")


class BeTheOracle(InteractiveGame):
    """The agent asks and the person answers. The person tells the target only after the agent's guess."""

    answerer = YOU

    def __init__(self, arena: Arena, scene: Playable) -> None:
        super().__init__(arena, scene)
        self._board = Board(arena.method, arena.seed, temperature=0.0)
        self.boards = [self._board]
        self._replay(answers=[])

    def answer(self, answer: str) -> None:
        self._expect("answer")
        self._conversation.listen(answer)
        self._let_the_agent_move()

    def choose(self, index: int) -> None:
        self._expect("choose")
        self._check_object(index)
        self._target = index
        self.moves = []

    @property
    def can_undo(self) -> bool:
        has_moved = bool(self._board.dialogue) or self._target is not None
        return has_moved and not self.saved

    def undo(self) -> None:
        """Take back the choice of the target if it has been made, and otherwise the last answer."""
        if not self.can_undo:
            super().undo()  # raises the error
        answers = [answer for _, answer in self._board.dialogue]
        if self._target is None:
            answers.pop()
        self._replay(answers)

    def _replay(self, answers: list[str]) -> None:
        """Start a new conversation, and give it these answers.

        A conversation cannot go back a turn, so this is how `undo` works. The agent does not sample, so it
        asks the same questions again.
        """
        self._conversation = self.arena.start(self.scene, self.arena.method, self.arena.seed)
        self._target = None
        self._let_the_agent_move()
        for answer in answers:
            self.answer(answer)

    def _let_the_agent_move(self) -> None:
        self._board.update_from(self._conversation)
        self.moves = ["answer"] if self._board.question else ["choose"]


class Watch(InteractiveGame):
    """Agents look for a target that the person has picked, and the learned Oracle answers them.

    `runs` has each agent's method and seed, where None means the method's first seed. The whole game is
    played at once, so there are no moves. A planner samples no words, so whatever `temperature` is, it plays
    and is saved at temperature 0.
    """

    def __init__(
        self,
        arena: Arena,
        scene: Playable,
        target: int,
        runs: Sequence[tuple[str, int | None]],
        temperature: float,
    ) -> None:
        super().__init__(arena, scene)
        self._check_object(target)
        self._target = target
        for method, requested_seed in runs:
            seed = arena.seed_of(method, requested_seed)
            run_temperature = 0.0 if method in arena.planners else float(temperature)
            sampling_seed = random.getrandbits(31) if run_temperature > 0 else None
            conversation = arena.start(scene, method, seed, run_temperature, sampling_seed)
            question = conversation.ask()
            while question:
                conversation.listen(conversation.oracle(question, target))
                question = conversation.ask()
            board = Board(method, seed, temperature=run_temperature, sampling_seed=sampling_seed)
            board.update_from(conversation)
            self.boards.append(board)


class BeTheQuestioner(InteractiveGame):
    """The person asks the learned Oracle about a target that is drawn at random, and then guesses."""

    _target: int  # never None in this mode

    def __init__(self, arena: Arena, scene: Playable) -> None:
        super().__init__(arena, scene)
        self._target = random.randrange(len(scene.objects))
        self._conversation = arena.start(scene, arena.method, arena.seed)  # only its Oracle is used
        self._board = Board(YOU)
        self.boards = [self._board]
        self.moves = ["ask", "choose"]
        self.examples = example_questions(arena, scene)

    def view(self) -> dict[str, Any]:
        return super().view() | {"examples": self.examples}

    def ask(self, question: str) -> None:
        """Add the question and the Oracle's answer to the dialogue. The agents' question limit applies.

        A question that the Oracle cannot read is refused, and so does not count toward that limit.
        """
        if self.moves == ["choose"]:
            raise OutOfTurn(f'You have no questions left, so "{question}" was not asked.')
        self._expect("ask")
        vocabulary = self.arena.vocabulary
        if vocabulary.words_of(question) == ["?"]:
            raise GuessWhatError("That question has no words, so it was not counted.")
        turn = read_turn(question)  # the first question in the text, and any further ones
        unknown_words = vocabulary.unknown_words(question)
        if unknown_words:
            listed = ", ".join(f'"{word}"' for word in dict.fromkeys(unknown_words))
            raise GuessWhatError(
                f'The Oracle does not know {listed}, so "{turn.question}" was not counted. Try other words.'
            )
        answer = self._conversation.oracle(question, self._target)
        self._board.dialogue.append((turn.question, answer))
        self._board.ignored_questions = turn.ignored
        if len(self._board.dialogue) == self.arena.max_questions:
            self.moves = ["choose"]

    def choose(self, index: int) -> None:
        self._expect("choose")
        self._check_object(index)
        self._board.guess = index
        self.moves = []
