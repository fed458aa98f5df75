"""What there is to play with when there is no project: an exported agent, and the user's photos.

The page and the terminal both ask an *arena* for their pictures and agents. project.py has the subclass that
adds a project's test pictures and all its runs.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from guesswhat.agent.agent import Agent, SeenPicture
from guesswhat.agent.conversation import Conversation
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.published import SOURCES
from guesswhat.data.records import Game
from guesswhat.game.text import candidates
from guesswhat.play.photos import Photo, read_photo

Playable = Game | Photo  # a recorded game or a user's photo. Each has a `picture` and `objects`


class Arena:
    """The agents that can play, and the numbered pictures, or *scenes*, that they can play on."""

    def __init__(self, agent: Agent, saved: Path, photos: Sequence[Path] = ()) -> None:
        self.agent = agent  # the exported one
        self.method = agent.card["method"]
        self.seed = agent.card["seed"]
        self.data = agent.card.get("data", SOURCES[agent.card["source"]])  # what it was trained on, in words
        self.max_questions = agent.rules.max_questions
        self.vocabulary = agent.vocabulary
        self.seeds: dict[str, list[int]] = {self.method: [self.seed]}  # of each method that can play
        self.scenes: list[Game | Path] = list(photos)
        self.saved = saved  # the file to which finished games can be added
        # The detector and the image network take about a second for each photo.
        self._photo = lru_cache(16)(self._detect_objects)
        self._seen_photo = lru_cache(2)(self._see_photo)

    def scene(self, number: int) -> Playable:
        """Return the scene with this number. A photo's objects are detected when it is first played."""
        scene = self.scenes[number]
        return self._photo(scene) if isinstance(scene, Path) else scene

    def preview(self, scene: Playable) -> bytes:
        """Return the scene's picture as a JPEG for the page."""
        assert isinstance(scene, Photo)
        return scene.preview()

    def seed_of(self, method: str, seed: int | None = None) -> int:
        """Check that the run is there, and return its seed. The default is the one that the report shows."""
        if method not in self.seeds:
            raise GuessWhatError(f"method: {method!r} is not allowed; use one of {', '.join(self.seeds)}")
        seeds = self.seeds[method]
        if seed is None:
            return seeds[0]
        if seed not in seeds:
            allowed = ", ".join(str(number) for number in seeds)
            raise GuessWhatError(f"seed: {method} has no run with the seed {seed}; use one of {allowed}")
        return seed

    def run(self, method: str, seed: int) -> Agent:
        """Return the agent of a run that is listed in `seeds`. Here there is only the exported one."""
        return self.agent

    def see(self, scene: Playable) -> SeenPicture:
        """Return the scene as the players are given it."""
        assert isinstance(scene, Photo)
        return self._seen_photo(scene)

    def start(
        self,
        scene: Playable,
        method: str,
        seed: int,
        temperature: float = 0.0,
        sampling_seed: int | None = None,
    ) -> Conversation:
        """Begin a game on the scene, in which this run asks and guesses."""
        return self.run(method, seed).converse(self.see(scene), temperature, sampling_seed)

    def _detect_objects(self, file: Path) -> Photo:
        return Photo.detected(file.name, read_photo(file), self.agent)

    def _see_photo(self, photo: Photo) -> SeenPicture:
        if photo.problem:  # such as having fewer than two objects
            raise GuessWhatError(photo.problem)
        objects = candidates(photo.objects)
        return self.agent.see(photo.open(), photo.picture.size, objects, detect=lambda: photo.detections)
