"""One game, a turn at a time and in plain words."""

from collections.abc import Sequence

import torch
from torch import Tensor

from guesswhat.agent.inputs import read_whole_number
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import GameSettings
from guesswhat.data.detections import Detection
from guesswhat.data.records import ANSWERS, Box, Dialogue
from guesswhat.data.tensors import Objects, append_answers
from guesswhat.data.typed_text import read_answer
from guesswhat.data.vocabulary import PAD, YES, Vocabulary
from guesswhat.game.engine import Decoder
from guesswhat.game.players import LearnedOracle, Players
from guesswhat.game.rollout import Dialogues, Tempered, answer, stopping
from guesswhat.game.search import BeamDecoder
from guesswhat.game.text import TextOracle
from guesswhat.models.beam_search import Search
from guesswhat.models.guesser import Guesser
from guesswhat.models.planner import Planner
from guesswhat.tempering import Single


@torch.no_grad()
def qgen_dialogue(
    players: Players,
    rules: GameSettings,
    search: Search,
    scene: tuple[Tensor, Objects],
    temperature: float = 0.0,
    seed: int | None = None,
) -> Dialogues:
    (features, objects), generator = scene, torch.Generator()
    generator.manual_seed(generator.seed() if seed is None else seed)
    decoder = (
        Decoder(players.qgen, features, rules, Tempered(Single(temperature), generator))
        if temperature
        else BeamDecoder(players.qgen, features, rules, search)
    )
    return Dialogues(decoder, rules, stopping(players.guesser, objects, rules.decoding.stop_at))


class Planning:
    """The planner as the questioner of one game."""

    fixed = False

    def __init__(self, planner: Planner, detections: Sequence[Detection], turns: int) -> None:
        self.planner, self.detections, self.dialogue = planner, detections, Dialogue()
        self.words = torch.full((1, turns, planner.questions.shape[1]), PAD)

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        if question := self.planner.ask(self.dialogue, self.detections):
            self.words[0, turn] = self.planner.questions[self.planner.texts.index(question)]
        return self.words[:, turn]

    def encode(self, facts: Tensor) -> None:
        *words, heard = filter(None, facts[0].tolist())
        self.dialogue.append((self.planner.vocabulary.decode(words), ANSWERS[heard - YES]))


class Conversation:
    """`dialogue` holds the questions so far, with their answers, and `objects` each category and box.

    It is never told the target.
    """

    def __init__(
        self,
        game: Dialogues,
        oracle: TextOracle,
        guesser: Guesser,
        vocabulary: Vocabulary,
        objects: Objects,
        candidates: Sequence[tuple[str, Box]] = (),
    ) -> None:
        self.dialogue, self.objects = Dialogue(), list(candidates)
        self._game, self._oracle, self._guesser = game, oracle, guesser
        self._vocabulary, self._objects = vocabulary, objects
        self._question: Tensor | None = None

    @torch.no_grad()
    def ask(self) -> str | None:
        """Return the question that waits for an answer, or None when the agent is ready to guess."""
        if self._question is None:
            self._question = self._game.ask()
        return None if self._question is None else self._vocabulary.decode(self._question[0].tolist())

    @torch.no_grad()
    def listen(self, answer: str | bool) -> None:
        """Take the answer to the last question: Yes, No or N/A, written in any of the usual ways."""
        if self._question is None:
            raise GuessWhatError("no question waits for an answer; call ask() first")
        answer = read_answer(answer)
        self._game.listen(torch.tensor([YES + ANSWERS.index(answer)]))
        self.dialogue.append((self._vocabulary.decode(self._question[0].tolist()), answer))
        self._question = None

    @torch.no_grad()
    def belief(self) -> list[float]:
        """Return the Guesser's probability for each object, after the answers so far."""
        questions, answers = self._game.questions, self._game.answers
        facts = append_answers(questions * (answers != PAD)[..., None], answers)
        return self._guesser(facts, self._objects).softmax(1)[0].tolist()

    def guess(self) -> int:
        """Return the index of the likeliest object."""
        belief = self.belief()
        return belief.index(max(belief))

    def oracle(self, question: str, target: int) -> str:
        """Return the learned Oracle's answer to any question about the object with this index."""
        words = torch.tensor([self._vocabulary.encode(question)])
        oracle: LearnedOracle = self._oracle
        if self._question is not None and question == self.ask():  # it may lack its `?`, or hold `<unk>`
            words, oracle = self._question, LearnedOracle(oracle.oracle)
        count = self._objects.present.shape[1]
        target = read_whole_number("target", target, 0, count - 1)
        oracle.begin(self._objects, torch.tensor([target]))
        return ANSWERS[int(answer(oracle, words, torch.tensor([0]), self._game.turn)) - YES]
