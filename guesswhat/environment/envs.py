"""The game as Gymnasium's environment, and as its vector form."""

import string
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import pyarrow.compute as pc
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from PIL import Image

from guesswhat.agent.text import candidates
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.records import ANSWERS
from guesswhat.environment.match import Match
from guesswhat.environment.setup import Setup
from guesswhat.game.noise import mix

Values = dict[str, Any]


class AnyText(spaces.Text):
    """Holds text of any script and length. Its samples are short, and in ASCII."""

    def __init__(self) -> None:
        super().__init__(40, min_length=0, charset=string.ascii_lowercase + " ?")

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class VectorGame(VectorEnv[Values, Any, Any]):
    """Without `autoreset`, a game that has ended stays so until `reset`, and ignores its actions."""

    def __init__(
        self, setup: Setup, num_envs: int, autoreset: bool = True, picture_size: int | None = None
    ) -> None:
        self.num_envs, self._autoreset, self._picture_size = num_envs, autoreset, picture_size
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP if autoreset else AutoresetMode.DISABLED}
        turn = spaces.Tuple((AnyText(), spaces.Text(3, min_length=2, charset="".join(ANSWERS))))
        seen: Values = {"dialogue": spaces.Sequence(turn)}
        if picture_size:
            seen["picture"] = spaces.Box(0, 255, (picture_size, picture_size, 3), np.uint8)
        self.single_observation_space, self.single_action_space = spaces.Dict(seen), AnyText()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._setup, self._match = setup, Match(setup, num_envs)
        _, self._pictures = np.unique(pc.struct_field(setup.games["picture"], "id"), return_index=True)
        self._epoch: list[int] = []  # the rows of the pictures that are still to come
        self._is_over, self._pixels = np.zeros(num_envs, bool), dict[int, NDArray[np.uint8]]()

    def reset(self, *, seed: int | None = None, options: Values | None = None) -> tuple[Values, Values]:
        """`options` can hold `games`, a recorded game's row for each env, and Gymnasium's `reset_mask`."""
        super().reset(seed=seed)
        if seed is not None:
            self._epoch.clear()
        options = dict(options or {})
        mask, rows = np.asarray(options.pop("reset_mask", [True] * self.num_envs)), options.pop("games", None)
        if options:
            raise GuessWhatError(f"options: {', '.join(options)} is not allowed; use games or reset_mask")
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not (self._match.games or mask.all()):
            raise GuessWhatError(f"reset_mask: use {self.num_envs} booleans, all true at the first reset")
        seats, count = np.flatnonzero(mask).tolist(), len(self._setup.games)
        if rows is not None and not (
            np.shape(rows) == (len(seats),)
            and all(isinstance(n, int | np.integer) and 0 <= n < count for n in rows)
        ):
            raise GuessWhatError(
                f"games: {rows!r} is not allowed; list {len(seats)} of the rows 0 to {count - 1}"
            )
        self._begin(seats, None if rows is None else list(map(int, rows)))
        return self._observe(), {}

    def step(self, actions: Sequence[str | None]) -> tuple[Values, Any, Any, Any, Values]:
        if not self._match.games:
            raise gymnasium.error.ResetNeeded("call reset before step")
        if isinstance(actions, str) or not hasattr(actions, "__len__") or len(actions) != self.num_envs:
            raise GuessWhatError(f"actions: give a list of {self.num_envs} questions")
        if wrong := [action for action in actions if not isinstance(action, str | None)]:
            raise GuessWhatError(f"action: {wrong[0]!r} is not allowed; use a question, or '' for the guess")
        questions, were_over = [str(action or "") for action in actions], self._is_over.copy()
        unknown, rewards = self._setup.vocabulary.unknown_words, np.zeros(self.num_envs)
        infos: list[Values] = [{"unknown_words": unknown(question)} for question in questions]
        for seat, guess in self._match.take_turn(questions).items():
            game, self._is_over[seat] = self._match.games[seat], True
            rewards[seat] = guess == game.target
            infos[seat].update(
                target=game.target, guess=guess, objects=candidates(game.objects), size=game.picture.size
            )
        if self._autoreset:
            self._begin(np.flatnonzero(were_over).tolist())
        return self._observe(), rewards, self._is_over.copy(), np.zeros(self.num_envs, bool), _gathered(infos)

    def picture(self, index: int) -> Image.Image:
        """Open the whole picture of one env's game."""
        return self._setup.pictures.open(self._match.games[index].picture)

    def _next_row(self) -> int:
        """As in RL, each picture comes once, in a random order, and then all come again."""
        self._epoch = self._epoch or self.np_random.permutation(self._pictures).tolist()
        return self._epoch.pop()

    def _begin(self, seats: list[int], rows: list[int] | None = None) -> None:
        if not seats:
            return
        games = self._match.recorded(chosen := rows or [self._next_row() for _ in seats])
        if rows:  # with the flips that the pipeline's agents meet
            noise_seeds = mix(torch.tensor([game.id for game in games]), self._setup.seed)
        else:
            games = [game._replace(target=int(self.np_random.integers(len(game.objects)))) for game in games]
            noise_seeds = torch.from_numpy(self.np_random.integers(2**32, size=len(seats)))
        self._match.begin(seats, chosen, games, noise_seeds)
        self._is_over[seats] = False
        if size := self._picture_size:
            self._pixels |= {seat: np.asarray(self.picture(seat).resize((size, size))) for seat in seats}

    def _observe(self) -> Values:
        seats = range(self.num_envs)
        seen: Values = {"dialogue": tuple(tuple(self._match.dialogues[seat]) for seat in seats)}
        return seen | ({"picture": np.stack([self._pixels[seat] for seat in seats])} if self._pixels else {})


class SingleGame(gymnasium.Env[Values, str]):
    def __init__(self, setup: Setup, picture_size: int | None = None) -> None:
        self._vector = vector = VectorGame(setup, 1, False, picture_size)
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self._is_over = True

    def reset(self, *, seed: int | None = None, options: Values | None = None) -> tuple[Values, Values]:
        super().reset(seed=seed)
        self._vector.np_random, self._is_over = self.np_random, False
        if seed is not None:
            self._vector._epoch.clear()
        return _only(self._vector.reset(options=options)[0]), {}

    def step(self, action: str) -> tuple[Values, float, bool, bool, Values]:
        if self._is_over:
            raise gymnasium.error.ResetNeeded("no game is going on; call reset")
        seen, rewards, ended, _, infos = self._vector.step([action])
        self._is_over = bool(ended[0])
        info = {key: own[0] for key, own in infos.items() if not key.startswith("_")}
        return _only(seen), float(rewards[0]), self._is_over, False, info

    def picture(self) -> Image.Image:
        return self._vector.picture(0)


def _gathered(infos: list[Values]) -> Values:
    """Gymnasium's layout: an array for each key, and under `_key` which envs have it."""
    gathered: Values = {}
    for key in dict.fromkeys(key for info in infos for key in info):
        gathered[key] = np.fromiter((info.get(key) for info in infos), object)
        gathered[f"_{key}"] = np.array([key in info for info in infos])
    return gathered


def _only(seen: Values) -> Values:
    return {key: own[0] for key, own in seen.items()}
