"""Choose each question by its expected information gain, and update a belief by Bayes' rule.

The planner may not know a picture's objects, so it imagines *scenes*: some drawn from the detections, and
some from training. Every object in them is a candidate for the target.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor

from guesswhat.data.detections import Detection
from guesswhat.data.records import ANSWERS, Dialogue
from guesswhat.data.tensors import Objects, box_vector, with_ordinals
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.models.saving import load_model, save_model
from guesswhat.storage.tensorfile import read_tensors, write_tensors

FILE = "planner.safetensors"
DRAWS = 8  # scenes from the detections
JITTER = 0.05  # of a detection's box in each, as a share of its size
FALLBACK = 0.15  # the belief that starts on the training scenes, beside detections
SURE = 0.99  # it stops when a guess would be right with this probability
LEAST_GAIN = 0.01  # in nats. It also stops when no question is worth as much
_DETECTIONS = 40  # at most

_Turns = tuple[tuple[int, int], ...]  # the number of each question, and of its answer


class Outlook(NamedTuple):
    """What is expected after a dialogue, if the target is among certain candidates."""

    evidence: Tensor  # log p(the answers so far)
    answers: Tensor  # [3, questions]: p(answer | question)
    noise: Tensor  # [questions]: H(answer | target)
    chance: Tensor  # that a guess would be right now


def information_gain(answers: Tensor, noise: Tensor) -> Tensor:
    """Return the mutual information of each question's answer and the target: H(A) - H(A | target)."""
    return torch.special.entr(answers).sum(0) - noise


class Candidates:
    """The objects of some scenes. Each scene is as likely as any other, and so is each target in it."""

    def __init__(self, answers: Tensor, present: Tensor) -> None:
        """`answers` [candidates, 3, questions] are probabilities, for those `present` [scenes, objects]."""
        self.answers, self.noise, self.present = answers, torch.special.entr(answers).sum(1), present
        prior = (present / present.sum(1, keepdim=True))[present]
        self.log_prior, self.after = (prior / prior.sum()).log(), lru_cache(4096)(self._after)

    def _after(self, turns: _Turns) -> Outlook:
        asked, heard = [question for question, _ in turns], [answer for _, answer in turns]
        joint = self.log_prior + self.answers[:, heard, asked].clamp_min(1e-6).log().sum(1)
        belief = joint.softmax(0)
        belief *= belief > 1e-12  # a product of denormal numbers is slow
        # Whichever scene it is, the Guesser sees it, and picks the likeliest object there.
        chance = belief.new_zeros(self.present.shape).masked_scatter(self.present, belief).amax(1).sum()
        return Outlook(
            joint.logsumexp(0), torch.tensordot(belief, self.answers, 1), belief @ self.noise, chance
        )


class Planner:
    """A bank of `questions` [questions, words], a model of their answers, and training `scenes`."""

    def __init__(
        self, vocabulary: Vocabulary, guesser: BeliefGuesser, questions: Tensor, scenes: Objects
    ) -> None:
        self.vocabulary, self.guesser, self.questions, self.scenes = vocabulary, guesser, questions, scenes
        self.texts = [vocabulary.decode(words) for words in questions.tolist()]
        self._numbers = {text: number for number, text in enumerate(self.texts)}
        self._detected, self._chosen = lru_cache(128)(self._draw_scenes), lru_cache(16_384)(self._choose)

    def ask(self, dialogue: Dialogue, detections: Sequence[Detection]) -> str | None:
        """Return the next question, or None once it is sure. `dialogue` holds its own questions so far."""
        turns = tuple((self._numbers[text], ANSWERS.index(answer)) for text, answer in dialogue)
        return self._chosen(turns, tuple(detections))

    def _choose(self, turns: _Turns, detections: tuple[Detection, ...]) -> str | None:
        detected = self._detected(detections)
        shares = {self._training: FALLBACK} | ({detected: 1 - FALLBACK} if detected else {})
        evidence, *columns = map(torch.stack, zip(*(part.after(turns) for part in shares), strict=True))
        weights = (evidence + torch.tensor([*shares.values()]).log()).softmax(0)
        answers, noise, chance = (torch.tensordot(weights, column, 1) for column in columns)
        gains = information_gain(answers, noise)
        gains[[question for question, _ in turns]] = 0  # the Oracle would say the same again
        return None if chance >= SURE or gains.max() < LEAST_GAIN else self.texts[int(gains.argmax())]

    @cached_property
    def _training(self) -> Candidates:
        return self._candidates(self.scenes)

    @cached_property
    def _asked(self) -> Tensor:
        return self.guesser.encode_questions(self.questions)

    @torch.no_grad()
    def _candidates(self, scenes: Objects) -> Candidates:
        boxes, categories, present = scenes
        logits = self.guesser.answer_logits(self._asked, boxes[present], categories[present])
        return Candidates(logits.softmax(1), present)

    def _draw_scenes(self, detections: tuple[Detection, ...]) -> Candidates | None:
        """A scene has each detection of a known category with the square of its confidence."""
        numbered = [
            (self.vocabulary.category(self.vocabulary.known_as(name)), *rest) for name, *rest in detections
        ]
        if not (known := [each for each in numbered if each[0]][:_DETECTIONS]):
            return None
        categories, boxes, confidences = map(torch.tensor, zip(*known, strict=True))
        generator = torch.Generator().manual_seed(0)
        present = torch.rand(DRAWS, len(known), generator=generator) < confidences**2
        shifts = JITTER * boxes[:, 2:].repeat(1, 2) * torch.randn(DRAWS, len(known), 4, generator=generator)
        scenes = Objects(box_vector(boxes + shifts, torch.ones(2)), categories.expand(DRAWS, -1), present)
        return self._candidates(with_ordinals(scenes, self.vocabulary)) if present.any() else None

    def save(self, folder: Path) -> None:
        save_model(self.guesser, self.vocabulary, folder)
        write_tensors(folder / FILE, "planner", {"questions": self.questions} | self.scenes._asdict(), {})

    @classmethod
    def load(cls, vocabulary: Vocabulary, folder: Path) -> Self:
        tensors, _ = read_tensors(folder / FILE, "planner")
        guesser = load_model(BeliefGuesser, vocabulary, folder)
        return cls(vocabulary, guesser, tensors.pop("questions"), Objects(**tensors))
