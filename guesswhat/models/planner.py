"""The planner, a questioner that needs no RL (after Lee, Heo and Zhang 2018). training/planner.py trains it.

The planner has a *bank* (a fixed list) of questions, and a model of p(answer | question, object). It keeps a
belief over which object is the target, asks the question with the highest expected information gain, and
updates the belief by Bayes' rule.

The rules hide the picture's objects from a questioner, so the planner imagines *scenes*: lists of the objects
that the picture might hold. *Drawn scenes* are sampled from what an object detector found in the picture, and
*training scenes* are the objects of some training pictures. Every object in every scene is a *candidate* for
the target.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from guesswhat.config.settings import DecodingSettings
from guesswhat.data.detections import Detection
from guesswhat.data.records import ANSWERS, Dialogue
from guesswhat.data.tensors import Objects, box_vector, with_ordinals
from guesswhat.data.typed_text import read_turn
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.guesser import BeliefGuesser
from guesswhat.models.saving import load_model, save_model
from guesswhat.storage.tensorfile import read_tensors, write_tensors

PLANNER_FILE = "planner.safetensors"
DRAWN_SCENES = 8  # how many scenes are drawn from a picture's detections
JITTER = 0.05  # the standard deviation by which a drawn box is shifted, as a share of its size
# The prior probability that the target is in a training scene. It covers targets that the detector missed.
TRAINING_SCENES_PRIOR = 0.15
SURE = 0.99  # the planner stops asking when a guess would be right with this probability
LEAST_GAIN = 0.01  # it also stops when no question's information gain reaches this many nats
MOST_DETECTIONS = 40  # any further detections in a picture are ignored
NEGLIGIBLE = 1e-5  # a candidate is ruled out once its belief is below this share of the likeliest one's

# A dialogue as numbers: for each turn, the question's row in the bank and the answer's index in ANSWERS.
_Turns = tuple[tuple[int, int], ...]


class Posterior(NamedTuple):
    """What the planner needs of its belief over one set of candidates, after the dialogue so far."""

    log_evidence: Tensor  # log p(the answers so far)
    answer_probabilities: Tensor  # [3, questions]: p(answer | question), averaged over the belief
    answer_entropies: Tensor  # [questions]: H(answer | target), averaged over the belief
    chance_to_win: Tensor  # the probability that a guess would be right now


def information_gain(answer_probabilities: Tensor, answer_entropies: Tensor) -> Tensor:
    """Return the mutual information of each question's answer A and the target: H(A) - H(A | target)."""
    return torch.special.entr(answer_probabilities).sum(0) - answer_entropies


def with_noise(probabilities: Tensor, noise: float) -> Tensor:
    """Return the answers' probabilities [objects, 3, questions] if this share of Yes and No is flipped."""
    yes, no, not_applicable = probabilities.unbind(1)
    return torch.stack([yes.lerp(no, noise), no.lerp(yes, noise), not_applicable], 1)


class Candidates:
    """The objects of some scenes, as hypotheses about the target.

    The prior is uniform over the scenes, and within a scene it is uniform over the objects.
    """

    def __init__(self, answer_probabilities: Tensor, present: Tensor) -> None:
        """`answer_probabilities` [candidates, 3, questions] has a row for each true value of `present`."""
        self.answer_probabilities = answer_probabilities
        self.answer_entropies = torch.special.entr(answer_probabilities).sum(1)  # [candidates, questions]
        self.present = present  # [scenes, objects], false on padding
        objects_in_scene = present.sum(1, keepdim=True)
        share_of_scene = (present / objects_in_scene)[present]  # [candidates]
        self.log_prior = (share_of_scene / share_of_scene.sum()).log()
        self.posterior = lru_cache(4096)(self._posterior)  # many games begin with the same turns

    def _posterior(self, turns: _Turns) -> Posterior:
        """Apply Bayes' rule. The answers are taken to be independent of each other, given the target."""
        questions = [question for question, _ in turns]
        answers = [answer for _, answer in turns]
        likelihoods = self.answer_probabilities[:, answers, questions]  # [candidates, turns]
        log_joint = self.log_prior + likelihoods.clamp_min(1e-6).log().sum(1)
        belief = log_joint.softmax(0)  # [candidates]
        # Each answer rules out about half of the candidates, so it saves much time to sum over the rest.
        rest = (belief > NEGLIGIBLE * belief.max()).nonzero()[:, 0]
        # The Guesser is shown the true scene, and picks the likeliest object in it. So the chance to win is
        # the sum, over the scenes, of each scene's highest belief.
        belief_by_scene = belief.new_zeros(self.present.shape).masked_scatter(self.present, belief)
        return Posterior(
            log_evidence=log_joint.logsumexp(0),
            answer_probabilities=torch.tensordot(belief[rest], self.answer_probabilities[rest], 1),
            answer_entropies=belief[rest] @ self.answer_entropies[rest],
            chance_to_win=belief_by_scene.amax(1).sum(),
        )


class Planner:
    """Chooses questions. An instance can be called as an `ask` function (see game/views.py)."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        guesser: BeliefGuesser,
        questions: Tensor,
        scenes: Objects,
        temperature: float = 1.0,
        noise: float = 0.0,
    ) -> None:
        self.vocabulary = vocabulary
        self.guesser = guesser  # the model of the answers, which also makes the final guess
        self.questions = questions  # the bank, [questions, words]
        self.scenes = scenes  # the training scenes
        # To choose a question, the planner sharpens the answers' probabilities by this temperature, and then
        # allows for the share of answers that the game flips. training/planner.py says why.
        self.temperature = temperature
        self.noise = noise
        self.texts = [vocabulary.decode(words) for words in questions.tolist()]
        # The game stores each question as `read_turn` normalises it, so the keys are normalised likewise.
        self._row_of_question = {read_turn(text).question: row for row, text in enumerate(self.texts)}
        # Games on one picture share their detections, and often their first turns, so cache both methods.
        self._detected_candidates = lru_cache(128)(self._draw_scenes)
        self._next_question = lru_cache(16_384)(self._choose_question)

    def __call__(self, games: Sequence[Any]) -> list[str | None]:
        return [self.ask(game.dialogue, game.detections) for game in games]

    def ask(self, dialogue: Dialogue, detections: Sequence[Detection]) -> str | None:
        """Return the next question, or None to guess. `dialogue` must hold the planner's own questions."""
        turns = tuple((self._row_of_question[text], ANSWERS.index(answer)) for text, answer in dialogue)
        return self._next_question(turns, tuple(detections))

    def _choose_question(self, turns: _Turns, detections: tuple[Detection, ...]) -> str | None:
        """Return the question with the highest information gain, unless it is time to guess."""
        posterior = self._posterior(turns, detections)
        gains = information_gain(posterior.answer_probabilities, posterior.answer_entropies)  # [questions]
        already_asked = [question for question, _ in turns]
        gains[already_asked] = 0  # the Oracle would say the same again
        if posterior.chance_to_win >= SURE or gains.max() < LEAST_GAIN:
            return None
        return self.texts[int(gains.argmax())]

    def _posterior(self, turns: _Turns, detections: tuple[Detection, ...]) -> Posterior:
        """Mix the posteriors of the training scenes and the drawn scenes, weighted by prior x evidence."""
        posteriors = [self._training_candidates.posterior(turns)]
        priors = [TRAINING_SCENES_PRIOR]
        detected = self._detected_candidates(detections)
        if detected:
            posteriors.append(detected.posterior(turns))
            priors.append(1 - TRAINING_SCENES_PRIOR)
        log_joint = torch.stack([part.log_evidence for part in posteriors]) + torch.tensor(priors).log()
        weights = log_joint.softmax(0)  # [1 or 2]

        def mixed(values: list[Tensor]) -> Tensor:
            return torch.tensordot(weights, torch.stack(values), 1)

        return Posterior(
            log_evidence=log_joint.logsumexp(0),
            answer_probabilities=mixed([part.answer_probabilities for part in posteriors]),
            answer_entropies=mixed([part.answer_entropies for part in posteriors]),
            chance_to_win=mixed([part.chance_to_win for part in posteriors]),
        )

    def _draw_scenes(self, detections: tuple[Detection, ...]) -> Candidates | None:
        """Return the candidates of scenes sampled from the detections, or None if they hold no object.

        Only detections of known categories count. Each is included in a scene with a probability equal to
        its confidence squared, and its box is jittered.
        """
        known = [detection for detection in detections if self._category(detection)][:MOST_DETECTIONS]
        if not known:
            return None
        categories = torch.tensor([self._category(detection) for detection in known])
        confidences = torch.tensor([detection.confidence for detection in known])
        boxes = torch.tensor([detection.box for detection in known])  # [known, 4]: x, y, width and height

        generator = torch.Generator().manual_seed(0)  # so that a picture always gets the same scenes
        present = torch.rand(DRAWN_SCENES, len(known), generator=generator) < confidences**2
        if not present.any():
            return None
        # Each of x, y, width and height is jittered in proportion to the box's extent along the same axis.
        extents = boxes[:, 2:].repeat(1, 2)  # [known, 4]: width, height, width, height
        shifts = JITTER * extents * torch.randn(DRAWN_SCENES, len(known), 4, generator=generator)
        picture_size = torch.ones(2)  # a detection's box is given in fractions of the picture's size
        drawn_boxes = box_vector(boxes + shifts, picture_size)  # [scenes, known, 8]
        scenes = Objects(drawn_boxes, categories.expand(DRAWN_SCENES, -1), present)
        # `with_ordinals` appends each object's ranks within its category, if the project uses them.
        return self._candidates(with_ordinals(scenes, self.vocabulary))

    def _category(self, detection: Detection) -> int:
        """Return the number of a detection's category, which is 0 if training never saw that category."""
        return self.vocabulary.category(self.vocabulary.known_as(detection.category))

    @cached_property
    def _training_candidates(self) -> Candidates:
        return self._candidates(self.scenes)

    @cached_property
    def _encoded_questions(self) -> Tensor:
        return self.guesser.encode_questions(self.questions)

    @torch.no_grad()
    def _candidates(self, scenes: Objects) -> Candidates:
        """Predict the answer to every question of the bank, for every object of these scenes."""
        boxes, categories, present = scenes
        logits = self.guesser.answer_logits(self._encoded_questions, boxes[present], categories[present])
        return Candidates(with_noise((logits / self.temperature).softmax(1), self.noise), present)

    def save(self, folder: Path, decoding: DecodingSettings | None = None) -> None:
        save_model(self.guesser, self.vocabulary, folder, decoding)
        tensors = {"questions": self.questions} | self.scenes._asdict()
        header = {"temperature": self.temperature, "noise": self.noise}
        write_tensors(folder / PLANNER_FILE, "planner", tensors, header)

    @classmethod
    def load(cls, vocabulary: Vocabulary, folder: Path) -> Self:
        tensors, header = read_tensors(folder / PLANNER_FILE, "planner")
        scenes = Objects(tensors["boxes"], tensors["categories"], tensors["present"])
        return cls(
            vocabulary,
            load_model(BeliefGuesser, vocabulary, folder),
            tensors["questions"],
            scenes,
            # Version 1 of the format has neither value. Such a planner took its probabilities as they were.
            temperature=header.get("temperature", 1.0),
            noise=header.get("noise", 0.0),
        )
