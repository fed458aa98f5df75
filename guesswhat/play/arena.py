"""The *arena* supplies the agents and the pictures for `guesswhat play`, to the web page and the terminal.

The class here needs no project. It has the user's photos, and one *exported* agent, which is loaded from a
self-contained folder such as `data/agent`. Its subclass in project.py adds a project's test pictures and all
its *runs*. A run is one method trained with one seed.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from guesswhat.agent.agent import Agent, SeenPicture
from guesswhat.agent.conversation import Conversation
from guesswhat.agent.players import TextPlayers
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.published import SOURCES
from guesswhat.data.records import Game
from guesswhat.data.vocabulary import SPECIAL
from guesswhat.game.text import candidates
from guesswhat.play.photos import NO_CATEGORY_ID, Photo, read_photo

Playable = Game | Photo  # a game of the dataset, or a user's photo. Each has a `picture` and `objects`


class Arena:
    """The agents that can play, and the numbered pictures, or *scenes*, that they can play on."""

    def __init__(self, agent: Agent, saved: Path, photos: Sequence[Path] = ()) -> None:
        self.agent = agent  # the exported agent, which is the default player
        self.method = agent.card["method"]
        self.seed = agent.card["seed"]
        self.data = agent.card.get("data", SOURCES[agent.card["source"]])  # describes the training data
        self.max_questions = agent.rules.max_questions
        self.vocabulary = agent.vocabulary
        self.known_words = sorted(set(self.vocabulary.words) - set(SPECIAL))  # those that a person can type
        # Unless the Oracle was trained on the objects' crops, it is given only the target's category and box.
        self.oracle_sees_pixels = agent.players.oracle.sizes.crop > 0
        self.seeds: dict[str, list[int]] = {self.method: [self.seed]}  # the runs that can play, by method
        # The methods whose questioner is the planner. It samples no words, so it has no temperature.
        self.planners = {self.method} if isinstance(agent.players, TextPlayers) else set()
        self.scenes: list[Game | Path] = list(photos)
        self.saved = saved  # the file to which finished games can be added
        # The detector and the image network take about a second for each photo, so their results are cached.
        self._photo = lru_cache(16)(self._detect_objects)
        self._seen_photo = lru_cache(2)(self._see_photo)

    def scene(self, number: int) -> Playable:
        """Return the scene with this number. A photo's objects are detected when it is first played."""
        scene = self.scenes[number]
        return self._photo(scene) if isinstance(scene, Path) else scene

    def preview(self, scene: Playable) -> bytes:
        """Return the scene's picture as a JPEG for the page."""
        assert isinstance(scene, Photo)  # only the subclass has games of the dataset
        return scene.preview()

    def seed_of(self, method: str, seed: int | None = None) -> int:
        """Check that the run exists, and return its seed. Without a `seed`, take the method's first."""
        if method not in self.seeds:
            raise GuessWhatError(
                f"There is no trained method {method!r}; use one of {', '.join(self.seeds)}."
            )
        seeds = self.seeds[method]
        if seed is None:
            return seeds[0]
        if seed not in seeds:
            allowed = ", ".join(str(number) for number in seeds)
            raise GuessWhatError(
                f"The method {method} has no run with the seed {seed}; use one of {allowed}."
            )
        return seed

    def run(self, method: str, seed: int) -> Agent:
        """Return the agent of a run that is listed in `seeds`. This class has only the exported agent."""
        return self.agent

    def see(self, scene: Playable) -> SeenPicture:
        """Return the scene as the models' inputs: its objects, image features and detections."""
        assert isinstance(scene, Photo)
        return self._seen_photo(scene)

    def oracle_questions(self) -> Sequence[str]:
        """Return the Oracle's training questions, the commonest first. An exported agent holds none."""
        return ()

    def category_id(self, category: str) -> int:
        """Return the category's id in the dataset, for a saved game. An exported agent does not know it."""
        return NO_CATEGORY_ID

    def start(
        self,
        scene: Playable,
        method: str,
        seed: int,
        temperature: float = 0.0,
        sampling_seed: int | None = None,
    ) -> Conversation:
        """Begin a game on the scene, in which the run with this `method` and `seed` asks and guesses.

        Above temperature 0, the agent's words are sampled with `sampling_seed`.
        """
        return self.run(method, seed).converse(self.see(scene), temperature, sampling_seed)

    def _detect_objects(self, file: Path) -> Photo:
        return Photo.with_detections(file.name, read_photo(file), self.agent)

    def _see_photo(self, photo: Photo) -> SeenPicture:
        if photo.problem:  # such as having fewer than two objects
            raise GuessWhatError(photo.problem)
        objects = candidates(photo.objects)
        return self.agent.see(photo.open(), photo.picture.size, objects, detect=lambda: photo.detections)
