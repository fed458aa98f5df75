"""The exported agent: one folder that holds all three players and what they need."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, SupportsFloat

import torch
from PIL import Image
from torch import Tensor

from guesswhat.agent.conversation import Conversation, Planning, qgen_dialogue
from guesswhat.agent.inputs import AnyPicture, read_list, read_objects, read_picture, read_whole_number
from guesswhat.agent.sight import Sight, objects_among, unfamiliar
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import (
    DETECTOR,
    DecodingSettings,
    EvaluateSettings,
    FeatureSettings,
    GameSettings,
)
from guesswhat.data.detections import Detection
from guesswhat.data.records import Box
from guesswhat.data.table import VOCABULARY
from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.players import Players
from guesswhat.game.rollout import Dialogues
from guesswhat.game.text import Candidate, Size, TextOracle, answer_questions, as_objects, read_dialogues
from guesswhat.models import planner as planning
from guesswhat.models.beam_search import Search
from guesswhat.models.guesser import Guesser
from guesswhat.models.oracle import Oracle, new_oracle
from guesswhat.models.saving import load_decoding, load_model
from guesswhat.storage.formats import read_json

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone

log = logging.getLogger(__name__)

CARD = "agent.json"
BACKBONE = "backbone.safetensors"
SAVED_DETECTOR = "detector"  # a folder, which only an agent that plays with detections has


class PlannerPlayers(NamedTuple):
    oracle: Oracle
    planner: planning.Planner
    guesser: Guesser


def load_team(
    vocabulary: Vocabulary, oracle: Path, qgen: Path, guesser: Path, plugins: Collection[str]
) -> tuple[Players | PlannerPlayers, DecodingSettings]:
    """Return the models in these folders, and the rules of decoding that were saved with them."""
    if not (qgen / planning.FILE).exists():
        return Players.load(vocabulary, oracle, qgen, guesser, plugins), load_decoding(qgen, guesser)
    planner, own = (
        planning.Planner.load(vocabulary, qgen),
        load_model(Oracle, vocabulary, oracle, new_oracle, plugins),
    )
    return PlannerPlayers(own, planner, planner.guesser), DecodingSettings()


class Seen(NamedTuple):
    """One picture, as the players are given it. The questioner calls the one function that it needs."""

    candidates: list[tuple[str, Box]]
    objects: Objects
    image_vector: Callable[[], Tensor]
    detections: Callable[[], Sequence[Detection]]


@dataclass(frozen=True, repr=False)
class Agent:
    """`card` says what the agent is: its method, data, settings and scores."""

    card: dict[str, Any]
    vocabulary: Vocabulary
    sight: Sight
    _players: Players | PlannerPlayers
    _decoding: DecodingSettings

    @classmethod
    def load(cls, folder: Path, plugins: Collection[str] = ()) -> Self:
        if not (folder / CARD).exists():
            raise GuessWhatError(f"{folder}: holds no trained agent; `dvc repro agent` makes one")
        card, vocabulary = read_json(folder / CARD, "agent"), Vocabulary.load(folder / VOCABULARY)
        # The first format held no weights, and named the published ones.
        has_weights = "scores" in card or card["features"].get("weights_sha256")
        weights = folder.absolute() / BACKBONE if has_weights else None
        detector = folder.absolute() / SAVED_DETECTOR
        sight = Sight(
            card["features"],
            card.get("detector", DETECTOR),
            partial(_stored_backbone, weights),
            detector if detector.is_dir() else None,
        )
        return cls(card, vocabulary, sight, *load_team(vocabulary, folder, folder, folder, plugins))

    def __repr__(self) -> str:
        return f"<Agent: {self.card['method']}, seed {self.card['seed']}>"

    def start(
        self,
        picture: AnyPicture,
        objects: Sequence[Candidate] | None = None,
        temperature: float = 0.0,
        seed: int | None = None,
        *,
        box_format: str | None = None,
    ) -> Conversation:
        """Begin a game about one of `objects`, or of those that the detector finds: see `game.objects`.

        At temperature 0 the agent plays as it did in the report.
        """
        image, size = read_picture(picture)
        detect = cache(partial(self.sight.detect, image))
        if objects is not None:
            own = read_objects(objects, size, self.vocabulary, box_format)
        elif len(own := objects_among(detect(), size, self.vocabulary)) < 2:
            name = picture if isinstance(picture, str | Path) else "picture"
            raise GuessWhatError(
                f"{name}: a game needs at least two objects, and the detector finds {len(own)}. "
                "List them as `objects`, or take another photo"
            )
        if warning := unfamiliar([category for category, _ in own], self.vocabulary):
            log.warning(warning)
        if seed is not None:
            seed = read_whole_number("seed", seed, -(2**63), 2**64 - 1)  # the range that torch takes
        return self._converse(self._see(image, size, own, detect), temperature, seed)

    def answer(
        self,
        questions: Sequence[str],
        targets: Sequence[Candidate],
        size: Size | Sequence[Size],
        *,
        box_format: str | None = None,
        picture: AnyPicture | None = None,
        objects: Sequence[Candidate] | None = None,
    ) -> list[str]:
        """Return the Oracle's answer to each question, about its target. Each can have its own `size`.

        An Oracle that sees needs the `picture`, and one that knows ordinals needs all its `objects`.
        """
        requirement = (
            "questions and targets must be lists of the same length, with a target for each question"
        )
        targets = read_list(targets, None, requirement)
        questions = read_list(questions, len(targets), requirement)
        if not questions:
            return []
        asked = among = read_objects(targets, size, self.vocabulary, box_format, "targets")
        rows = list(range(len(asked)))
        if self.vocabulary.ordinals:
            among = [] if objects is None else read_objects(objects, size, self.vocabulary, box_format)
            if not set(asked) <= set(among):
                raise GuessWhatError(
                    "objects: this Oracle knows a target's place among the others, so list all of "
                    "the picture's, with every target"
                )
            rows = list(map(among.index, asked))
        seen = self._objects(among, size, picture, self._players.oracle.sizes.crop)
        return answer_questions(self._oracle(), self.vocabulary, questions, seen, rows)

    def unknown_words(self, question: str) -> list[str]:
        """Return the question's words that are not in the vocabulary."""
        return self.vocabulary.unknown_words(question)

    def belief(
        self,
        dialogue: Sequence[tuple[str, str]],
        objects: Sequence[Candidate],
        size: Size,
        *,
        box_format: str | None = None,
        picture: AnyPicture | None = None,
    ) -> list[float]:
        """Return the Guesser's probability for each object, after these questions and answers."""
        dialogue = read_list(dialogue, None, "dialogue: give a list of (question, answer) pairs")
        guesser, own = self._players.guesser, read_objects(objects, size, self.vocabulary, box_format)
        seen = self._objects(own, size, picture, guesser.sizes.crop)
        return read_dialogues(guesser, self.vocabulary, [dialogue], seen)[0].tolist()

    def _objects(
        self, objects: Sequence[Candidate], size: Any, picture: AnyPicture | None, crop: int
    ) -> Objects:
        if not crop:
            return as_objects(objects, size, self.vocabulary)
        if picture is None or torch.tensor(size).ndim > 1:
            raise GuessWhatError(
                "picture: this agent looks at the objects, so give their one picture, and its size"
            )
        crops = self.sight.crop_vectors(read_picture(picture).image, [box for _, box in objects], size)
        return as_objects(objects, size, self.vocabulary, crops)

    def _see(
        self,
        image: Image.Image,
        size: Size,
        objects: list[tuple[str, Box]],
        detect: Callable[[], Sequence[Detection]],
    ) -> Seen:
        seen = self._objects(objects, size, image, self._players.oracle.sizes.crop)
        return Seen(objects, seen, cache(partial(self.sight.image_vector, image, detect)), detect)

    def _converse(self, seen: Seen, temperature: float = 0.0, seed: int | None = None) -> Conversation:
        if not (isinstance(temperature, SupportsFloat) and 0 <= float(temperature) < torch.inf):
            raise GuessWhatError(f"temperature: {temperature!r} is not allowed; use a number of 0 or more")
        players, rules = self._players, self._rules
        if isinstance(players, Players):
            scene = seen.image_vector(), seen.objects
            game = qgen_dialogue(players, rules, self._search, scene, float(temperature), seed)
        else:
            detections = seen.detections() if self.card["is_given_detections"] else ()
            asking = Planning(players.planner, detections, rules.max_questions)
            game = Dialogues(asking, GameSettings(*asking.words.shape[1:]))
        return Conversation(
            game, self._oracle(), players.guesser, self.vocabulary, seen.objects, seen.candidates
        )

    def _oracle(self) -> TextOracle:
        """Before format 4, a card did not tell whether training had unknown words."""
        return TextOracle(self._players.oracle, self.card.get("has_met_unknown_words", True))

    @property
    def _rules(self) -> GameSettings:
        return self._evaluate.applied_to(GameSettings(**self.card["game"] | {"decoding": self._decoding}))

    @property
    def _evaluate(self) -> EvaluateSettings:
        return EvaluateSettings(**self.card.get("evaluate", {}))

    @property
    def _search(self) -> Search:
        return Search.of(self._evaluate, self._rules)


def _stored_backbone(weights: Path | None, settings: FeatureSettings, crop_mode: str) -> "Backbone":
    """Build the network from the saved weights. An early release saved none, and named the published ones."""
    from guesswhat.data.images.backbones import load_backbone, load_saved_backbone  # slow to import

    if weights:
        return load_saved_backbone(weights, settings, crop_mode)
    return load_backbone(settings, crop_mode=crop_mode)
