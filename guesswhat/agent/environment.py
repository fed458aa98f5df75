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

from guesswhat.agent.inputs import read_list, read_whole_number
from guesswhat.agent.match import Match
from guesswhat.agent.setup import Setup
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import ANSWERS
from guesswhat.data.typed_text import read_turn
from guesswhat.game.noise import mix
from guesswhat.game.text import candidates

Values = dict[str, Any]

_MOST_IDLE_STEPS = 100  # a loop of a fixed length may take a few steps after every game has ended


def autoreset_mode(autoreset: object) -> AutoresetMode:
    """Return the mode that is meant by true, false, one of Gymnasium's modes, or its name or value."""
    if isinstance(autoreset, int | np.bool_):
        return AutoresetMode.NEXT_STEP if autoreset else AutoresetMode.DISABLED
    for mode in AutoresetMode:
        if autoreset in (mode, mode.name, mode.value):
            return mode
    raise GuessWhatError(f"autoreset: {autoreset!r} is not allowed; use True, False or an AutoresetMode")


class AnyText(spaces.Text):
    """Holds text of any script and length. Its samples are short, and in ASCII."""

    def __init__(self) -> None:
        super().__init__(40, min_length=0, charset=string.ascii_lowercase + " ?")

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class VectorGame(VectorEnv[Values, Any, Any]):
    """Many games side by side. Each reports `terminated` once, at the step that ends it.

    With `AutoresetMode.DISABLED`, a game that has ended then ignores its actions until `reset`.
    """

    def __init__(
        self, setup: Setup, num_envs: int, autoreset: AutoresetMode, picture_size: int | None = None
    ) -> None:
        self.num_envs, self._autoreset, self._picture_size = num_envs, autoreset, picture_size
        self.metadata = {"autoreset_mode": autoreset}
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
        self._idle_steps = 0  # since the last game ended

    def reset(self, *, seed: int | None = None, options: Values | None = None) -> tuple[Values, Values]:
        """`options` can hold `games`, a recorded game's row for each env, and Gymnasium's `reset_mask`."""
        super().reset(seed=_read_seed(seed))
        self._idle_steps = 0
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
            and all(type(row) is int and 0 <= row < count for row in np.asarray(rows).tolist())
        ):
            raise GuessWhatError(
                f"games: {rows!r} is not allowed; list {len(seats)} of the rows 0 to {count - 1}"
            )
        self._begin(seats, None if rows is None else list(map(int, rows)))
        return self._observe(), {}

    def step(self, actions: Sequence[str | None]) -> tuple[Values, Any, Any, Any, Values]:
        if not self._match.games:
            raise gymnasium.error.ResetNeeded("call reset before step")
        questions = self._read_actions(actions)
        self._refuse_endless_loop()
        were_over = self._is_over.copy()
        guesses = self._match.take_turn(questions)

        rewards = np.zeros(self.num_envs)
        terminated = np.zeros(self.num_envs, bool)
        infos = [{} if were_over[seat] else self._info_on(text) for seat, text in enumerate(questions)]
        for seat, guess in guesses.items():
            game = self._match.games[seat]
            rewards[seat] = guess == game.target
            terminated[seat] = True
            infos[seat].update(
                target=game.target, guess=guess, objects=candidates(game.objects), size=game.picture.size
            )
        self._is_over |= terminated

        if self._autoreset is AutoresetMode.NEXT_STEP:
            self._begin(np.flatnonzero(were_over).tolist())
        elif self._autoreset is AutoresetMode.SAME_STEP:
            for seat in guesses:
                infos[seat] = {"final_obs": self._observe_one(seat), "final_info": infos[seat]}
            self._begin(list(guesses))
        # A program may read this key at every step. Its mask tells which games took a turn.
        vector_infos: Values = {
            "unknown_words": np.fromiter(([] for _ in infos), object),
            "_unknown_words": np.zeros(self.num_envs, bool),
        }
        for seat, info in enumerate(infos):
            vector_infos = self._add_info(vector_infos, info, seat)
        return self._observe(), rewards, terminated, np.zeros(self.num_envs, bool), vector_infos

    def _read_actions(self, actions: Sequence[str | None]) -> list[str]:
        listed = read_list(actions, self.num_envs, f"actions: give a list of {self.num_envs} questions")
        for action in listed:
            if not isinstance(action, str | None):
                raise GuessWhatError(
                    f"action: {action!r} is not allowed; use a question, or '' for the guess"
                )
        return [action or "" for action in listed]

    def _refuse_endless_loop(self) -> None:
        """A loop that waits for all games to report `terminated` in the same step would never end."""
        if self._autoreset is AutoresetMode.DISABLED and self._is_over.all():
            self._idle_steps += 1
        if self._idle_steps > _MOST_IDLE_STEPS:
            raise gymnasium.error.ResetNeeded(
                "every game has ended; call reset. A game reports `terminated` only at its last step, "
                "so keep track with `done |= terminated`"
            )

    def _info_on(self, text: str) -> Values:
        info = {"unknown_words": self._setup.vocabulary.unknown_words(text)}
        if ignored := read_turn(text).ignored:
            info["ignored_questions"] = list(ignored)
        return info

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
            for seat, game in zip(seats, games, strict=True):
                image = self._setup.pictures.open_reduced(game.picture)
                self._pixels[seat] = np.asarray(image.resize((size, size)))

    def _observe_one(self, seat: int) -> Values:
        seen: Values = {"dialogue": tuple(self._match.dialogues[seat])}
        return seen | ({"picture": self._pixels[seat]} if self._pixels else {})

    def _observe(self) -> Values:
        seats = range(self.num_envs)
        seen: Values = {"dialogue": tuple(tuple(self._match.dialogues[seat]) for seat in seats)}
        return seen | ({"picture": np.stack([self._pixels[seat] for seat in seats])} if self._pixels else {})


class SingleGame(gymnasium.Env[Values, str]):
    def __init__(self, setup: Setup, picture_size: int | None = None) -> None:
        self._vector = vector = VectorGame(setup, 1, AutoresetMode.DISABLED, picture_size)
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self._is_over = True

    def reset(self, *, seed: int | None = None, options: Values | None = None) -> tuple[Values, Values]:
        super().reset(seed=_read_seed(seed))
        self._vector.np_random, self._is_over = self.np_random, False
        if seed is not None:
            self._vector._epoch.clear()
        return _only(self._vector.reset(options=options)[0]), {}

    def step(self, action: str) -> tuple[Values, float, bool, bool, Values]:
        if self._is_over:
            raise gymnasium.error.ResetNeeded("no game is going on; call reset")
        seen, rewards, ended, _, infos = self._vector.step([action])
        self._is_over = bool(ended[0])
        info = {key: values.item(0) for key, values in infos.items() if not key.startswith("_")}
        return _only(seen), float(rewards[0]), self._is_over, False, info

    def picture(self) -> Image.Image:
        return self._vector.picture(0)


def _read_seed(seed: object) -> int | None:
    return None if seed is None else read_whole_number("seed", seed, 0)


def _only(seen: Values) -> Values:
    return {key: own[0] for key, own in seen.items()}
