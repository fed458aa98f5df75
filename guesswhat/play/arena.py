"""What there is to play with: an exported agent, and photos."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from guesswhat.agent.agent import Agent, Seen
from guesswhat.agent.conversation import Conversation
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.published import SOURCES
from guesswhat.data.records import Game
from guesswhat.game.text import candidates
from guesswhat.play.photos import Photo, read_photo

Playable = Game | Photo  # each has a `picture` and `objects`


class Arena:
    """`method` and `seed` are the exported agent's. `seeds` has those of each method that can play."""

    def __init__(self, agent: Agent, saved: Path, photos: Sequence[Path] = ()) -> None:
        self.agent, self.saved, self.scenes = agent, saved, list[Game | Path](photos)
        self.method, self.seed = agent.card["method"], agent.card["seed"]
        self.data = agent.card.get("data", SOURCES[agent.card["source"]])
        self.max_questions, self.vocabulary = agent._rules.max_questions, agent.vocabulary
        self.seeds: dict[str, list[int]] = {self.method: [self.seed]}
        self._photo, self._seen = lru_cache(16)(self._detect), lru_cache(2)(self._look_at)

    def scene(self, number: int) -> Playable:
        """A photo's objects are detected when it is first played."""
        return self._photo(own) if isinstance(own := self.scenes[number], Path) else own

    def _detect(self, file: Path) -> Photo:
        return Photo.detected(file.name, read_photo(file), self.agent)

    def _look_at(self, photo: Photo) -> Seen:
        if photo.fault:
            raise GuessWhatError(photo.fault)
        return self.agent._see(
            photo.open(), photo.picture.size, candidates(photo.objects), lambda: photo.detections
        )

    def preview(self, scene: Playable) -> bytes:
        """Return the scene's picture as a JPEG for the page."""
        assert isinstance(scene, Photo)
        return scene.preview()

    def seed_of(self, method: str, seed: int | None = None) -> int:
        """Check that the run is there. Without a seed, it is the one whose dialogues the report shows."""
        if method not in self.seeds:
            raise GuessWhatError(f"method: {method!r} is not allowed; use one of {', '.join(self.seeds)}")
        if seed is not None and seed not in self.seeds[method]:
            known = ", ".join(map(str, self.seeds[method]))
            raise GuessWhatError(f"seed: {method} has no run with the seed {seed}; use one of {known}")
        return self.seeds[method][0] if seed is None else seed

    def run(self, method: str, seed: int) -> Agent:
        return self.agent

    def see(self, scene: Playable) -> Seen:
        assert isinstance(scene, Photo)
        return self._seen(scene)

    def start(
        self,
        scene: Playable,
        method: str,
        seed: int,
        temperature: float = 0.0,
        sampling_seed: int | None = None,
    ) -> Conversation:
        return self.run(method, seed)._converse(self.see(scene), temperature, sampling_seed)
