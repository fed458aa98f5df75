"""The game as a Gymnasium environment, in which the user's program is the questioner.

An action is a question as text, and the observation is the dialogue so far. An empty question ends the
dialogue. The guesser then picks an object, and the reward is 1 if that is the target.

`VectorGame` is the vector environment and does the work. `SingleGame` wraps it for one game at a time. The
pictures and objects come from the *recorded games*, which are the rows of one split of the project's dataset.
"""

import string
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from PIL import Image

from guesswhat.agent.agent import Agent
from guesswhat.agent.parallel_games import EnvironmentParts, ParallelGames
from guesswhat.agent.pictures import ProjectPictures
from guesswhat.agent.project import Project
from guesswhat.agent.scoring import as_guess_function, check_player, check_split, seed_of_oracle
from guesswhat.agent.text_team import function_guesser
from guesswhat.config.arguments import read_list, read_optional_count, read_whole_number
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import ANSWERS
from guesswhat.data.table import read_table, split_path, to_games
from guesswhat.data.tensors import Games
from guesswhat.data.typed_text import read_turn
from guesswhat.game.noise import mix
from guesswhat.game.text import TextOracle, candidates
from guesswhat.game.views import Guess
from guesswhat.registration import ENVIRONMENT_ID

Values = dict[str, Any]  # an observation, an `info`, or the options of `reset`

# Without autoreset, `step` raises an error after this many calls in which all games are already over. Some
# such calls are allowed, because a user's loop may run for a fixed number of steps.
_MOST_IDLE_STEPS = 100


def make_env(
    folder: Path,
    split: str,
    *,
    num_envs: int | None,
    autoreset: object,
    picture_size: int | None,
    guess: Guess | Agent | None,
    replicate: int | None,
) -> "SingleGame | VectorGame":
    """Implement `guesswhat.make_env`, whose docstring describes the arguments.

    `replicate` is the seed whose pretrained Oracle and Guesser are to be used.
    """
    num_envs = read_optional_count("num_envs", num_envs)
    picture_size = read_optional_count("picture_size", picture_size)
    mode = _read_autoreset(autoreset)
    check_player("guess", guess)
    check_split(split)
    project = Project.open(folder)
    if replicate is None:
        seed = seed_of_oracle(project, [guess])
    else:
        seed = replicate = read_whole_number("replicate", replicate, least=0)
        if seed not in project.pretrained_seeds:
            raise GuessWhatError(
                f"replicate: {seed} is not allowed; {folder} has the seeds {project.pretrained_seeds}"
            )
    parts = _load_parts(project, split, seed, guess)

    # With these arguments in its `spec`, Gymnasium can make the same environment again.
    arguments = {
        "project": str(folder),
        "split": split,
        "picture_size": picture_size,
        "guess": guess,
        "replicate": replicate,
    }
    env: SingleGame | VectorGame
    if num_envs:
        env = VectorGame(parts, num_envs, mode, picture_size)
        arguments |= {"num_envs": num_envs, "autoreset": mode.value}
    else:
        env = SingleGame(parts, picture_size)
    env.spec = replace(gymnasium.spec(ENVIRONMENT_ID), kwargs=arguments)
    return env


def _load_parts(project: Project, split: str, seed: int, guess: Guess | Agent | None) -> EnvironmentParts:
    """Load the split's games, and the Oracle and the guesser that go with this seed.

    The training split is played by the rules of RL, and the other splits by the rules of evaluation.
    """
    params = project.params
    table = read_table(split_path(project.games, split)).combine_chunks()
    pictures = ProjectPictures(project.folder)
    return EnvironmentParts(
        table=table,
        tensors=Games.from_table(table, project.vocabulary, project.crops),
        pictures=pictures,
        vocabulary=project.vocabulary,
        rules=params.game if split == "train" else params.evaluate.applied_to(params.game),
        seed=seed,
        oracle=TextOracle(project.oracle(seed), project.has_met_unknown_words),
        guesser=function_guesser(project, seed, as_guess_function(guess), pictures, project.detections.found),
        oracle_questions=project.oracle_questions,
    )


class AnyText(spaces.Text):
    """A space that holds text of any script and length. Its samples are short, and in ASCII."""

    def __init__(self) -> None:
        super().__init__(40, min_length=0, charset=string.ascii_lowercase + " ?")

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class VectorGame(VectorEnv[Values, Any, Any]):
    """Many games side by side, one in each *slot*. A game reports `terminated` once, at its last step.

    The slot of a finished game gets a new game at the next step (`NEXT_STEP`) or at once (`SAME_STEP`). With
    `AutoresetMode.DISABLED`, the slot ignores its actions until `reset`.
    """

    def __init__(
        self,
        parts: EnvironmentParts,
        num_envs: int,
        autoreset: AutoresetMode,
        picture_size: int | None = None,
    ) -> None:
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": autoreset}
        self.single_observation_space = _observation_space(picture_size)
        self.single_action_space = AnyText()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.oracle_questions = parts.oracle_questions  # those that it was trained on, the commonest first

        self._parts = parts
        self._autoreset = autoreset
        self._picture_size = picture_size
        self._slots = ParallelGames(parts, num_envs)
        self._is_over = np.zeros(num_envs, bool)
        self._pixels: dict[int, NDArray[np.uint8]] = {}  # each slot's picture, if observations have one
        # An epoch plays one recorded game for each picture, in a random order.
        self._one_row_per_picture = parts.tensors.one_row_per_picture().numpy()
        self._rows_left_in_epoch: list[int] = []
        self._idle_steps = 0  # the calls of `step` since all games were over

    def reset(self, *, seed: int | None = None, options: Values | None = None) -> tuple[Values, Values]:
        """Begin new games.

        `options["reset_mask"]` says which slots to reset, as in Gymnasium. `options["games"]` chooses a
        recorded game for each of those slots, by its row in the split.
        """
        super().reset(seed=_read_seed(seed))
        self._idle_steps = 0
        if seed is not None:
            self.restart_epoch()
        options = dict(options or {})
        mask = options.pop("reset_mask", np.ones(self.num_envs, bool))
        rows = options.pop("games", None)
        if options:
            raise GuessWhatError(f"options: {', '.join(options)} is not allowed; use games or reset_mask")
        slots = self._read_reset_mask(mask)
        self._begin(slots, None if rows is None else self._read_rows(rows, len(slots)))
        return self._observe(), {}

    def step(self, actions: Sequence[str | None]) -> tuple[Values, Any, Any, Any, Values]:
        """Ask one question in each slot. Return observations, rewards, terminated, truncated and infos."""
        if not self._slots.games:
            raise gymnasium.error.ResetNeeded("call reset before step")
        questions = self._read_actions(actions)
        self._refuse_endless_loop()
        were_over = self._is_over.copy()
        guesses = self._slots.take_turn(questions)

        rewards = np.zeros(self.num_envs)
        terminated = np.zeros(self.num_envs, bool)
        # No game is ever truncated: the limit on questions is a rule of the game, so reaching it terminates.
        truncated = np.zeros(self.num_envs, bool)
        infos = [{} if were_over[slot] else self._info_on(text) for slot, text in enumerate(questions)]
        for slot, guess in guesses.items():
            game = self._slots.games[slot]
            rewards[slot] = guess == game.target
            terminated[slot] = True
            infos[slot].update(
                target=game.target, guess=guess, objects=candidates(game.objects), size=game.picture.size
            )
        self._is_over |= terminated

        if self._autoreset is AutoresetMode.NEXT_STEP:
            self._begin(np.flatnonzero(were_over).tolist())
        elif self._autoreset is AutoresetMode.SAME_STEP:
            for slot in guesses:
                infos[slot] = {"final_obs": self._observe_slot(slot), "final_info": infos[slot]}
            self._begin(list(guesses))
        return self._observe(), rewards, terminated, truncated, self._as_vector_info(infos)

    def picture(self, index: int) -> Image.Image:
        """Open the picture of one slot's game, at its full size."""
        return self._parts.pictures.open(self._slots.games[index].picture)

    def restart_epoch(self) -> None:
        """Forget which pictures have been played, so that a new seed alone decides the next games."""
        self._rows_left_in_epoch.clear()

    def _read_reset_mask(self, mask: Any) -> list[int]:
        """Return the slots that are to begin a new game."""
        mask = np.asarray(mask)
        has_right_form = mask.shape == (self.num_envs,) and mask.dtype == bool
        is_first_reset = not self._slots.games
        if not has_right_form or (is_first_reset and not mask.all()):
            raise GuessWhatError(f"reset_mask: use {self.num_envs} booleans, all true at the first reset")
        return np.flatnonzero(mask).tolist()

    def _read_rows(self, rows: Any, count: int) -> list[int]:
        """Check that the option `games` lists `count` rows of the split, and return them."""
        total = len(self._parts.table)
        if np.shape(rows) == (count,):
            numbers = np.asarray(rows).tolist()
            if all(type(row) is int and 0 <= row < total for row in numbers):
                return numbers
        raise GuessWhatError(f"games: {rows!r} is not allowed; list {count} of the rows 0 to {total - 1}")

    def _read_actions(self, actions: Sequence[str | None]) -> list[str]:
        listed = read_list(actions, self.num_envs, f"actions: give a list of {self.num_envs} questions")
        for action in listed:
            if not isinstance(action, str | None):
                raise GuessWhatError(
                    f"action: {action!r} is not allowed; use a question, or '' for the guess"
                )
        return [action or "" for action in listed]

    def _refuse_endless_loop(self) -> None:
        """Raise an error if `step` keeps being called after all games have ended.

        A loop such as `while not terminated.all()` would never end, since games terminate at different steps.
        """
        if self._autoreset is AutoresetMode.DISABLED and self._is_over.all():
            self._idle_steps += 1
        if self._idle_steps > _MOST_IDLE_STEPS:
            raise gymnasium.error.ResetNeeded(
                "every game has ended; call reset. A game reports `terminated` only at its last step, "
                "so keep track with `done |= terminated`"
            )

    def _begin(self, slots: list[int], recorded_rows: list[int] | None = None) -> None:
        """Begin a game in each of these slots.

        Games from `recorded_rows` keep their recorded targets. Without `recorded_rows`, the games are on the
        epoch's next pictures, and get random targets.
        """
        if not slots:
            return
        rows = recorded_rows or [self._next_row() for _ in slots]
        games = to_games(self._parts.table.take(rows))
        # A game's noise seed decides which of the Oracle's answers `game.oracle_noise` flips.
        if recorded_rows:
            # The scorer uses this same hash, so these games have the same noise as in the report.
            noise_seeds = mix(torch.tensor([game.id for game in games]), self._parts.seed)
        else:
            games = [game._replace(target=int(self.np_random.integers(len(game.objects)))) for game in games]
            noise_seeds = torch.from_numpy(self.np_random.integers(2**32, size=len(slots)))
        self._slots.begin(slots, rows, games, noise_seeds)
        self._is_over[slots] = False
        if self._picture_size:
            for slot, game in zip(slots, games, strict=True):
                image = self._parts.pictures.open_reduced(game.picture)
                self._pixels[slot] = np.asarray(image.resize((self._picture_size, self._picture_size)))

    def _next_row(self) -> int:
        """Return the row of a game on the next picture. As in RL, each picture comes once in an epoch."""
        if not self._rows_left_in_epoch:
            self._rows_left_in_epoch = self.np_random.permutation(self._one_row_per_picture).tolist()
        return self._rows_left_in_epoch.pop()

    def _observe_slot(self, slot: int) -> Values:
        observation: Values = {"dialogue": tuple(self._slots.dialogues[slot])}
        if self._picture_size:
            observation["picture"] = self._pixels[slot]
        return observation

    def _observe(self) -> Values:
        slots = range(self.num_envs)
        observation: Values = {"dialogue": tuple(tuple(self._slots.dialogues[slot]) for slot in slots)}
        if self._picture_size:
            observation["picture"] = np.stack([self._pixels[slot] for slot in slots])
        return observation

    def _info_on(self, question: str) -> Values:
        """Return the question's unknown words, and any further questions in it, which got no answer."""
        info = {"unknown_words": self._parts.vocabulary.unknown_words(question)}
        ignored = read_turn(question).ignored
        if ignored:
            info["ignored_questions"] = list(ignored)
        return info

    def _as_vector_info(self, infos: list[Values]) -> Values:
        """Return the slots' infos in Gymnasium's form: an array for each key, and a mask under `_key`."""
        # A program may read `unknown_words` at every step, so that key is there even if no game took a turn.
        # `fromiter` makes an array of empty lists, where `np.array` would make an array of shape [slots, 0].
        vector_info: Values = {
            "unknown_words": np.fromiter(([] for _ in infos), object),
            "_unknown_words": np.zeros(self.num_envs, bool),
        }
        for slot, info in enumerate(infos):
            vector_info = self._add_info(vector_info, info, slot)  # Gymnasium's helper for its subclasses
        return vector_info


class SingleGame(gymnasium.Env[Values, str]):
    """One game at a time. It wraps a `VectorGame` with a single slot."""

    def __init__(self, parts: EnvironmentParts, picture_size: int | None = None) -> None:
        self._vector = VectorGame(parts, 1, AutoresetMode.DISABLED, picture_size)
        self.observation_space = self._vector.single_observation_space
        self.action_space = self._vector.single_action_space
        self.oracle_questions = parts.oracle_questions
        self._is_over = True

    def reset(self, *, seed: int | None = None, options: Values | None = None) -> tuple[Values, Values]:
        """Begin a new game."""
        super().reset(seed=_read_seed(seed))
        # The wrapped environment picks the game, so it must use the generator that `seed` has just seeded.
        self._vector.np_random = self.np_random
        if seed is not None:
            self._vector.restart_epoch()
        observations, _ = self._vector.reset(options=options)
        self._is_over = False
        return _first_slot(observations), {}

    def step(self, action: str) -> tuple[Values, float, bool, bool, Values]:
        if self._is_over:
            raise gymnasium.error.ResetNeeded("no game is going on; call reset")
        observations, rewards, terminated, _, infos = self._vector.step([action])
        self._is_over = bool(terminated[0])
        # Take the only slot's values. The keys with an underscore are Gymnasium's masks.
        info = {key: values.item(0) for key, values in infos.items() if not key.startswith("_")}
        return _first_slot(observations), float(rewards[0]), self._is_over, False, info

    def picture(self) -> Image.Image:
        """Open the picture of the present game, at its full size."""
        return self._vector.picture(0)


def _observation_space(picture_size: int | None) -> spaces.Dict:
    answer = spaces.Text(3, min_length=2, charset="".join(ANSWERS))  # Yes, No or N/A
    parts: Values = {"dialogue": spaces.Sequence(spaces.Tuple((AnyText(), answer)))}
    if picture_size:
        parts["picture"] = spaces.Box(0, 255, (picture_size, picture_size, 3), np.uint8)
    return spaces.Dict(parts)


def _read_autoreset(autoreset: object) -> AutoresetMode:
    """Return the mode for a boolean, for an `AutoresetMode`, or for the name or value of such a mode."""
    if isinstance(autoreset, int | np.bool_):
        return AutoresetMode.NEXT_STEP if autoreset else AutoresetMode.DISABLED
    for mode in AutoresetMode:
        if autoreset in (mode, mode.name, mode.value):
            return mode
    raise GuessWhatError(f"autoreset: {autoreset!r} is not allowed; use True, False or an AutoresetMode")


def _read_seed(seed: object) -> int | None:
    return None if seed is None else read_whole_number("seed", seed, least=0)


def _first_slot(observations: Values) -> Values:
    return {key: values[0] for key, values in observations.items()}
