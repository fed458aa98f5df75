"""One game, a turn at a time and in plain words."""

import torch
from torch import Tensor

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import GameSettings
from guesswhat.data.games.records import ANSWERS, read_answer
from guesswhat.data.games.tensors import Objects, append_answers
from guesswhat.data.games.vocabulary import PAD, STOP, YES, Vocabulary
from guesswhat.models.qgen.search import Search
from guesswhat.selfplay.players import Players
from guesswhat.selfplay.rollout import Decoder, Tempered
from guesswhat.selfplay.search import BeamDecoder
from guesswhat.tempering import Single


class Conversation:
    """`dialogue` holds the questions so far, with their answers. It is never told the target."""

    @torch.no_grad()
    def __init__(
        self,
        players: Players,
        vocabulary: Vocabulary,
        rules: GameSettings,
        search: Search,
        scene: tuple[Tensor, Objects],
        temperature: float = 0.0,
        seed: int | None = None,
    ) -> None:
        if not 0 <= temperature < torch.inf:
            raise GuessWhatError(f"temperature: {temperature} is not allowed; use a number of 0 or more")
        self.dialogue: list[tuple[str, str]] = []
        self._players, self._vocabulary, (self._features, self._objects) = players, vocabulary, scene
        generator = torch.Generator()
        generator.manual_seed(generator.seed() if seed is None else seed)
        self._decoder = (
            Decoder(players.qgen, self._features, rules, Tempered(Single(temperature), generator))
            if temperature
            else BeamDecoder(players.qgen, self._features, rules, search)
        )
        self._memory, self._stop_at = players.qgen.first_memory(self._features), rules.decoding.stop_at
        self._facts = torch.full((1, rules.max_questions, rules.max_words + 1), PAD)
        self._question: Tensor | None = None
        self._stopped = False

    @torch.no_grad()
    def ask(self) -> str | None:
        """Return the question that waits for an answer, or None when the agent is ready to guess."""
        if self._question is None and not self._stopped and len(self.dialogue) < self._facts.shape[1]:
            question = self._decoder.ask(self._memory, torch.tensor([0]), len(self.dialogue))
            self._stopped = bool((question == STOP).any())
            self._question = None if self._stopped else question
        return None if self._question is None else self._vocabulary.decode(self._question[0].tolist())

    @torch.no_grad()
    def listen(self, answer: str) -> None:
        """Take the answer to the last question: Yes, No or N/A, in any case."""
        if self._question is None:
            raise GuessWhatError("no question waits for an answer; call ask() first")
        answer = read_answer(answer)
        fact = append_answers(self._question, torch.tensor([YES + ANSWERS.index(answer)]))
        self._facts[:, len(self.dialogue)] = fact
        self._memory = self._players.qgen.encode(self._memory, fact, self._features)
        self.dialogue.append((self._vocabulary.decode(self._question[0].tolist()), answer))
        self._question = None
        if self._stop_at:
            self._stopped = bool(
                self._players.guesser.confidence(self._facts, self._objects) >= self._stop_at
            )

    @torch.no_grad()
    def belief(self) -> list[float]:
        """Return the Guesser's probability for each object, after the answers so far."""
        return self._players.guesser(self._facts, self._objects).softmax(1)[0].tolist()

    def guess(self) -> int:
        """Return the index of the likeliest object."""
        belief = self.belief()
        return belief.index(max(belief))

    @torch.no_grad()
    def oracle(self, question: str, target: int) -> str:
        """Return the learned Oracle's answer to any question about the object with this index."""
        boxes, categories, _ = self._objects
        if not 0 <= target < boxes.shape[1]:
            raise GuessWhatError(f"target: {target} is not allowed; use 0 to {boxes.shape[1] - 1}")
        is_own = self._question is not None and question == self.ask()  # it may lack its `?`, or hold `<unk>`
        words = self._question if is_own else torch.tensor([self._vocabulary.encode(question)])
        return ANSWERS[int(self._players.oracle(words, boxes[:, target], categories[:, target]).argmax())]
