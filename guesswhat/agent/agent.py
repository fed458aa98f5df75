"""A trained agent: its Oracle, questioner and Guesser, with all that they need to play on a new picture.

`guesswhat.load_agent` returns an `Agent`. docs/using.md describes the methods that users call: `start`,
`answer`, `belief` and `unknown_words`. The other members serve `guesswhat play` and `guesswhat.score`.

The questioner is either QGen, a network that writes a question token by token, or the planner of
models/planner.py, which picks whole questions as text. An *exported* agent is a folder that export.py has
written, and that can be used without the project in which the agent was trained.
"""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, SupportsFloat

import torch
from PIL import Image
from torch import Tensor

from guesswhat.agent.conversation import Conversation
from guesswhat.agent.inputs import AnyPicture, read_objects, read_picture
from guesswhat.agent.players import TextPlayers, load_players
from guesswhat.agent.sight import Sight, choose_objects, unfamiliar_warning
from guesswhat.config.arguments import read_list, read_whole_number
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
from guesswhat.game.engine import Decoder
from guesswhat.game.functions import FunctionQuestioner
from guesswhat.game.players import Players, Questioner
from guesswhat.game.rollout import Dialogues, TemperedSampler, stopping_rule
from guesswhat.game.search import BeamDecoder
from guesswhat.game.text import Candidate, Size, TextOracle, answer_questions, as_objects, guesser_beliefs
from guesswhat.game.views import QuestionerView
from guesswhat.models.beam_search import Search
from guesswhat.storage.formats import read_json
from guesswhat.tempering import Single

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone

log = logging.getLogger(__name__)

# What an exported agent's folder holds, beside the models and the vocabulary.
CARD_FILE = "agent.json"
BACKBONE_FILE = "backbone.safetensors"
DETECTOR_FOLDER = "detector"  # only in an agent that plays with detections


class SeenPicture(NamedTuple):
    """One picture, as the players are given it.

    The last three fields are functions, so that each slow value is computed only if the questioner needs it.
    """

    candidates: list[tuple[str, Box]]  # each object's category and box
    objects: Objects  # the candidates as tensors, for the Oracle and the Guesser
    image: Callable[[], Image.Image]
    image_features: Callable[[], Tensor]  # [1, features], for QGen
    detections: Callable[[], Sequence[Detection]]


@dataclass(frozen=True, repr=False)
class Agent:
    """A trained agent. `card` is its model card: a dict of its method, data, settings and scores."""

    card: dict[str, Any]
    vocabulary: Vocabulary
    sight: Sight  # computes the image features and the detections of a new picture
    players: Players | TextPlayers  # `Players` if the questioner is QGen, `TextPlayers` if it is the planner
    decoding: DecodingSettings  # whether QGen may repeat a question, and when the dialogue stops early

    @classmethod
    def load(cls, folder: Path, plugins: Collection[str] = ()) -> Self:
        """Load an exported agent. `plugins` are the user's modules that its saved models may import."""
        if not (folder / CARD_FILE).exists():
            raise GuessWhatError(f"{folder}: holds no trained agent; `dvc repro agent` makes one")
        card = read_json(folder / CARD_FILE, "agent")
        vocabulary = Vocabulary.load(folder / VOCABULARY)
        players, decoding = load_players(vocabulary, (folder, folder, folder), plugins)
        return cls(card, vocabulary, _exported_sight(folder.absolute(), card), players, decoding)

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
        """Begin a game about one of `objects`. If none are given, the detector finds them in the picture.

        The returned conversation lists them in its attribute `objects`. At temperature 0 the agent plays as
        it did for the report. Above 0, QGen's words are sampled with `seed`.
        """
        image, size = read_picture(picture)
        detect = cache(partial(self.sight.detect, image))
        if objects is not None:
            candidates = read_objects(objects, size, self.vocabulary, box_format)
        else:
            candidates = choose_objects(detect(), size, self.vocabulary)
            if len(candidates) < 2:
                name = picture if isinstance(picture, str | Path) else "picture"
                raise GuessWhatError(
                    f"{name}: a game needs at least two objects, and the detector finds {len(candidates)}. "
                    "List them as `objects`, or take another photo"
                )
        warning = self.category_warning([category for category, _ in candidates])
        if warning:
            log.warning(warning)
        if seed is not None:
            # These are the limits of `torch.Generator.manual_seed`.
            seed = read_whole_number("seed", seed, least=-(2**63), most=2**64 - 1)
        return self.converse(self.see(image, size, candidates, detect), temperature, seed)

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
        """Return the Oracle's answer to each question, about the target at the same index.

        `size` is the picture's width and height, or a list with one such pair for each target. An Oracle that
        was trained on the objects' crops needs the `picture`. An Oracle that was trained with *ordinals*, to
        answer questions such as "Is it the second from the left?", needs all the picture's `objects`.
        """
        requirement = (
            "questions and targets must be lists of the same length, with a target for each question"
        )
        targets = read_list(targets, None, requirement)
        questions = read_list(questions, len(targets), requirement)
        if not questions:
            return []
        checked_targets = read_objects(targets, size, self.vocabulary, box_format, name="targets")
        if self.vocabulary.ordinals:
            candidates = [] if objects is None else read_objects(objects, size, self.vocabulary, box_format)
            if not set(checked_targets) <= set(candidates):
                raise GuessWhatError(
                    "objects: this Oracle knows a target's place among the others, so list all of "
                    "the picture's, with every target"
                )
            indices = [candidates.index(target) for target in checked_targets]
        else:
            candidates = checked_targets
            indices = list(range(len(candidates)))
        tensors = self._as_tensors(candidates, size, picture, with_crops=self.players.oracle.sizes.crop > 0)
        return answer_questions(self.text_oracle(), self.vocabulary, questions, tensors, indices)

    def unknown_words(self, question: str) -> list[str]:
        """Return the question's words that are not in the vocabulary."""
        return self.vocabulary.unknown_words(question)

    def category_warning(self, categories: Sequence[str]) -> str:
        """Return a warning if the agent knows few of these objects' categories, or else ""."""
        is_trained_on_photos = self.card["source"] != "demo"
        return unfamiliar_warning(categories, self.vocabulary, is_trained_on_photos)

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
        guesser = self.players.guesser
        candidates = read_objects(objects, size, self.vocabulary, box_format)
        tensors = self._as_tensors(candidates, size, picture, with_crops=guesser.sizes.crop > 0)
        return guesser_beliefs(guesser, self.vocabulary, [dialogue], tensors)[0].tolist()

    @property
    def rules(self) -> GameSettings:
        """The rules by which the agent was scored: those of training, with the overrides of `evaluate`."""
        game = GameSettings(**self.card["game"] | {"decoding": self.decoding})
        return self._evaluate_settings.applied_to(game)

    @property
    def search(self) -> Search:
        """The settings of the beam search with which the agent was scored."""
        return Search.of(self._evaluate_settings, self.rules)

    @property
    def is_given_detections(self) -> bool:
        """Whether the questioner is shown what the detector finds in the picture."""
        return self.card.get("is_given_detections", False)

    @property
    def _evaluate_settings(self) -> EvaluateSettings:
        return EvaluateSettings(**self.card.get("evaluate", {}))

    def text_oracle(self) -> TextOracle:
        """Return the Oracle, ready for typed questions."""
        # An Oracle that never saw `<unk>` in training answers N/A to a question with an unknown word.
        # Cards older than format 4 do not record this, and their Oracles answer every question.
        has_met_unknown_words = self.card.get("has_met_unknown_words", True)
        return TextOracle(self.players.oracle, has_met_unknown_words)

    def see(
        self,
        image: Image.Image,
        size: Size,
        candidates: list[tuple[str, Box]],
        detect: Callable[[], Sequence[Detection]],
    ) -> SeenPicture:
        """Prepare a picture for any number of games.

        The boxes refer to a picture of `size`. That differs from `image.size` if the image was scaled down.
        """
        return SeenPicture(
            candidates=candidates,
            objects=self._as_tensors(candidates, size, image, with_crops=self.players.oracle.sizes.crop > 0),
            image=lambda: image,
            image_features=cache(partial(self.sight.image_features, image, detect)),
            detections=detect,
        )

    @torch.no_grad()
    def converse(self, seen: SeenPicture, temperature: float = 0.0, seed: int | None = None) -> Conversation:
        """Begin a game on a prepared picture. Above temperature 0, QGen's words are drawn with this seed."""
        if not (isinstance(temperature, SupportsFloat) and 0 <= float(temperature) < torch.inf):
            raise GuessWhatError(f"temperature: {temperature!r} is not allowed; use a number of 0 or more")
        if isinstance(self.players, TextPlayers):
            loop = self._text_loop(self.players, seen)
        else:
            loop = self._qgen_loop(self.players, seen, float(temperature), seed)
        return Conversation(
            loop,
            oracle=self.text_oracle(),
            guesser=self.players.guesser,
            vocabulary=self.vocabulary,
            objects=seen.objects,
            candidates=seen.candidates,
        )

    def _text_loop(self, players: TextPlayers, seen: SeenPicture) -> Dialogues:
        """Return the game loop for one game, in which the planner asks."""
        detections = seen.detections() if self.is_given_detections else ()
        initial_view = QuestionerView([], seen.image, detections=detections)
        questioner = FunctionQuestioner(
            players.ask, self.vocabulary, self.rules, [initial_view], game_ids=[0]
        )
        is_sure = stopping_rule(players.guesser, seen.objects, self.decoding.stop_at)
        return Dialogues(questioner, questioner.rules, is_sure)

    def _qgen_loop(
        self, players: Players, seen: SeenPicture, temperature: float, seed: int | None
    ) -> Dialogues:
        """Return the game loop for one game, in which QGen samples, or uses beam search at temperature 0."""
        rules = self.rules
        questioner: Questioner
        if temperature > 0:
            generator = torch.Generator()
            generator.manual_seed(generator.seed() if seed is None else seed)
            sampler = TemperedSampler(Single(temperature), generator)  # the same temperature for every word
            questioner = Decoder(players.qgen, seen.image_features(), rules, sampler)
        else:
            questioner = BeamDecoder(players.qgen, seen.image_features(), rules, self.search)
        stop_when_sure = stopping_rule(players.guesser, seen.objects, rules.decoding.stop_at)
        return Dialogues(questioner, rules, stop_when_sure)

    def _as_tensors(
        self, candidates: Sequence[Candidate], size: Any, picture: AnyPicture | None, with_crops: bool
    ) -> Objects:
        """Return the objects as tensors. `with_crops` adds the image features of each object's crop."""
        if not with_crops:
            return as_objects(candidates, size, self.vocabulary)
        has_several_sizes = torch.tensor(size).ndim > 1
        if picture is None or has_several_sizes:
            raise GuessWhatError(
                "picture: this agent looks at the objects, so give their one picture, and its size"
            )
        boxes = [box for _, box in candidates]
        crops = self.sight.crop_features(read_picture(picture).image, boxes, size)
        return as_objects(candidates, size, self.vocabulary, crops)


def _exported_sight(folder: Path, card: dict[str, Any]) -> Sight:
    """Return the image network and the detector of an exported agent, to be loaded on first use."""
    # Format 1, whose cards have no "scores", saved the image network's weights only if the user had supplied
    # them, in which case the card has their hash. Later formats always save the weights.
    has_weights = "scores" in card or card["features"].get("weights_sha256")
    detector = folder / DETECTOR_FOLDER
    return Sight(
        recipe=card["features"],
        detector=card.get("detector", DETECTOR),
        load_backbone=partial(_load_exported_backbone, folder / BACKBONE_FILE if has_weights else None),
        saved_detector=detector if detector.is_dir() else None,
    )


def _load_exported_backbone(weights: Path | None, settings: FeatureSettings, crop_mode: str) -> "Backbone":
    """Build the image network from the file `weights`. If that is None, use the published weights."""
    from guesswhat.data.images.backbones import load_backbone, load_saved_backbone  # slow to import

    if weights:
        return load_saved_backbone(weights, settings, crop_mode)
    return load_backbone(settings, crop_mode=crop_mode)
