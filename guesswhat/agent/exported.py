"""The exported agent: one folder that holds all three players and what they need."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from PIL import Image
from torch import Tensor

from guesswhat.agent.conversation import Conversation
from guesswhat.agent.text import Candidate, Size, answer_questions, as_objects, read_dialogues
from guesswhat.agent.typed import TextOracle
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DecodingSettings, EvaluateSettings, FeatureSettings, GameSettings
from guesswhat.data.games.table import VOCABULARY
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.images.decoding import BadPicture, as_rgb, decode
from guesswhat.game.players import Players
from guesswhat.models.common.storage import load_decoding
from guesswhat.models.qgen.search import Search
from guesswhat.storage.formats import read_json
from guesswhat.storage.tensorfile import read_tensors

if TYPE_CHECKING:
    from guesswhat.data.images.backbones import Backbone

CARD, BACKBONE = "agent.json", "backbone.safetensors"


@dataclass(frozen=True, repr=False)
class Agent:
    """`card` says what the agent is: its method, data, settings and scores."""

    card: dict[str, Any]
    _vocabulary: Vocabulary
    _players: Players
    _load_backbone: Callable[[FeatureSettings], "Backbone"]
    _decoding: DecodingSettings

    @classmethod
    def load(cls, folder: Path, plugins: Collection[str] = ()) -> Self:
        if not (folder / CARD).exists():
            raise GuessWhatError(f"{folder}: holds no trained agent; `dvc repro agent` makes one")
        card, vocabulary = read_json(folder / CARD, "agent"), Vocabulary.load(folder / VOCABULARY)
        players = Players.load(vocabulary, folder, folder, folder, plugins)
        # The first format held no weights, and named the published ones.
        has_weights = "scores" in card or card["features"].get("weights_sha256")
        weights = folder.absolute() / BACKBONE if has_weights else None
        return cls(
            card, vocabulary, players, partial(_stored_backbone, weights), load_decoding(folder, folder)
        )

    def __repr__(self) -> str:
        return f"<Agent: {self.card['method']}, seed {self.card['seed']}>"

    def start(
        self,
        picture: str | PathLike[str] | Image.Image,
        objects: Sequence[Candidate],
        temperature: float = 0.0,
        seed: int | None = None,
    ) -> Conversation:
        """Begin a game about one of `objects`. At temperature 0 the agent plays as it did in the report."""
        image = as_rgb(picture) if isinstance(picture, Image.Image) else _open(Path(picture))
        scene = self._image_vector(image), as_objects(objects, image.size, self._vocabulary)
        return Conversation(
            self._players,
            self._oracle(self._players),
            self._vocabulary,
            self._rules,
            self._search,
            scene,
            temperature,
            seed,
        )

    def answer(
        self, questions: Sequence[str], targets: Sequence[Candidate], size: Size | Sequence[Size]
    ) -> list[str]:
        """Return the Oracle's answer to each question, about its target. Each can have its own `size`."""
        return answer_questions(self._oracle(self._players), self._vocabulary, questions, targets, size)

    def unknown_words(self, question: str) -> list[str]:
        """Return the question's words that are not in the vocabulary."""
        return self._vocabulary.unknown_words(question)

    def belief(
        self, dialogue: Sequence[tuple[str, str]], objects: Sequence[Candidate], size: Size
    ) -> list[float]:
        """Return the Guesser's probability for each object, after these questions and answers."""
        [belief] = read_dialogues(self._players.guesser, self._vocabulary, [(dialogue, objects, size)])
        return belief.tolist()

    def _oracle(self, players: Players) -> TextOracle:
        """Before format 4, a card did not tell whether training had unknown words."""
        return TextOracle(players.oracle, self.card.get("has_met_unknown_words", True))

    @property
    def _rules(self) -> GameSettings:
        return self._evaluate.applied_to(GameSettings(**self.card["game"] | {"decoding": self._decoding}))

    @property
    def _evaluate(self) -> EvaluateSettings:
        return EvaluateSettings(**self.card.get("evaluate", {}))

    @property
    def _search(self) -> Search:
        return Search.of(self._evaluate, self._rules)

    @cached_property
    def _backbone(self) -> "Backbone":
        recipe = self.card["features"]
        return self._load_backbone(
            FeatureSettings(recipe["backbone"], layer=recipe["layer"], fit=recipe["fit"])
        )

    @torch.no_grad()
    def _image_vector(self, image: Image.Image) -> Tensor:
        if self.card["features"]["backbone"] == "none":
            return torch.zeros(1, 0)
        network, resize, *shades = self._backbone
        mean, std = (255 * torch.tensor(shade).view(3, 1, 1) for shade in shades)
        vector = network((resize(image)[None] - mean) / std)
        return torch.nn.functional.normalize(vector) if self.card["features"]["normalize"] else vector


def _stored_backbone(weights: Path | None, settings: FeatureSettings) -> "Backbone":
    from guesswhat.data.images.backbones import load_backbone  # torchvision takes seconds to import

    return load_backbone(settings, read_tensors(weights, "backbone")[0] if weights else None)


def _open(path: Path) -> Image.Image:
    try:
        with path.open("rb") as file:
            return decode(file)
    except (OSError, BadPicture) as error:
        raise GuessWhatError(f"{path}: cannot be read as a picture ({error})") from error
