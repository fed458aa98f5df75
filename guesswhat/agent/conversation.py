"""One game with a loaded agent, a turn at a time and in text. `Agent.start` returns a `Conversation`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from guesswhat.config.arguments import read_whole_number
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import ANSWERS, Box, Dialogue
from guesswhat.data.tensors import Objects, append_answers
from guesswhat.data.typed_text import read_answer
from guesswhat.data.vocabulary import PAD, YES, Vocabulary
from guesswhat.game.players import LearnedOracle
from guesswhat.game.rollout import Dialogues, answer
from guesswhat.game.text import TextOracle
from guesswhat.models.guesser import Guesser


class Conversation:
    """The agent asks and guesses, and the caller answers. The agent is never told the target.

    Call `ask` and `listen` in turn until `ask` returns None, and then call `guess`. The attribute `dialogue`
    holds the questions so far with their answers, and `objects` holds each object's category and box.
    """

    def __init__(
        self,
        loop: Dialogues,
        oracle: TextOracle,
        guesser: Guesser,
        vocabulary: Vocabulary,
        objects: Objects,
        candidates: Sequence[tuple[str, Box]],
    ) -> None:
        """`loop` is the game loop of game/rollout.py, for a batch of one game.

        `candidates` has each object's category and box, and the argument `objects` has the same as tensors.
        """
        self.dialogue: Dialogue = []
        self.objects = list(candidates)
        self._loop = loop
        self._oracle = oracle
        self._guesser = guesser
        self._vocabulary = vocabulary
        self._object_tensors = objects
        self._question: Tensor | None = None  # [1, words]: the question that waits for an answer

    @torch.no_grad()
    def ask(self) -> str | None:
        """Return the question that waits for an answer, or None when the agent is ready to guess."""
        if self._question is None:
            self._question = self._loop.ask()
        if self._question is None:
            return None
        return self._vocabulary.decode(self._question[0].tolist())

    @torch.no_grad()
    def listen(self, answer: str | bool) -> None:
        """Take the answer to the last question: Yes, No or N/A, in a form that `read_answer` accepts."""
        if self._question is None:
            raise GuessWhatError("no question waits for an answer; call ask() first")
        answer = read_answer(answer)
        token = YES + ANSWERS.index(answer)  # the tokens of Yes, No and N/A are consecutive
        self._loop.listen(torch.tensor([token]))
        self.dialogue.append((self._vocabulary.decode(self._question[0].tolist()), answer))
        self._question = None

    @torch.no_grad()
    def belief(self) -> list[float]:
        """Return the Guesser's probability for each object, after the answers so far."""
        answers = self._loop.answers  # [1, turns]
        # The loop may already hold a question that has no answer yet. The Guesser must not read that one.
        is_answered = answers != PAD
        questions = self._loop.questions.masked_fill(~is_answered[..., None], PAD)
        logits = self._guesser(append_answers(questions, answers), self._object_tensors)
        return logits.softmax(1)[0].tolist()

    def guess(self) -> int:
        """Return the index of the likeliest object."""
        belief = self.belief()
        return belief.index(max(belief))

    def oracle(self, question: str, target: int) -> str:
        """Return the learned Oracle's answer to any question about the object with this index."""
        target = read_whole_number("target", target, least=0, most=len(self.objects) - 1)
        if self._question is not None and question == self.ask():
            # This is the agent's own question. It may lack its `?` or hold `<unk>`, so encoding its text
            # would give other tokens. The Oracle gets the original tokens, as it does in training, and
            # without the `TextOracle` wrapper, which answers N/A to some typed questions.
            words = self._question
            oracle = LearnedOracle(self._oracle.oracle)
        else:
            words = torch.tensor([self._vocabulary.encode(question)])
            oracle = self._oracle
        oracle.begin(self._object_tensors, torch.tensor([target]))
        token = answer(oracle, words, games=torch.tensor([0]), turn=self._loop.turn)
        return ANSWERS[int(token) - YES]
