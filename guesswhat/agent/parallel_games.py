"""Take the turns of many games side by side, for the vector environment of environment.py.

The environment has a fixed number of *slots*, each of which holds one game at a time. The game loop
(game/rollout.py) needs all its games to be at the same turn, but here a slot can restart while the others go
on. So each *cohort*, which is the games that began at the same step, gets a loop of its own: a
`TextDialogues`. The questions of all cohorts still go to the Oracle in one batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import torch
from torch import Tensor

from guesswhat.agent.pictures import ProjectPictures
from guesswhat.config.settings import GameSettings
from guesswhat.data.records import Dialogue, Game
from guesswhat.data.tensors import Games, Objects
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.game.functions import FunctionGuesser
from guesswhat.game.rollout import answer
from guesswhat.game.text import TextDialogues, TextOracle


@dataclass(frozen=True)
class EnvironmentParts:
    """All that an environment takes from a project."""

    table: pa.Table  # one split of the dataset, with a row for each game
    tensors: Games  # the same games as tensors
    pictures: ProjectPictures
    vocabulary: Vocabulary
    rules: GameSettings
    seed: int  # the seed with which the Oracle was pretrained
    oracle: TextOracle
    guesser: FunctionGuesser
    oracle_questions: tuple[str, ...] = ()  # those that the Oracle was trained on, the commonest first


class ParallelGames:
    """The games in all slots.

    `games` and `dialogues` are keyed by slot. A finished game stays in them until its slot begins another.
    """

    def __init__(self, parts: EnvironmentParts, slots: int) -> None:
        self.games: dict[int, Game] = {}
        self.dialogues: dict[int, Dialogue] = {}
        self._parts = parts
        self._slots_of_cohort: dict[TextDialogues, list[int]] = {}  # in the order of the cohort's games
        self._cohort_of_slot: dict[int, TextDialogues] = {}  # only for the slots whose game goes on
        # The Oracle needs only the target, so each slot has a list of one object, which `begin` fills in.
        self._targets = Objects(
            boxes=torch.zeros(slots, 1, parts.oracle.oracle.sizes.box),
            categories=torch.ones(slots, 1, dtype=torch.long),
            present=torch.ones(slots, 1, dtype=torch.bool),
        )

    def begin(self, slots: list[int], rows: list[int], games: list[Game], noise_seeds: Tensor) -> None:
        """Begin `games`, one in each of `slots`.

        `rows` are the games' rows in the dataset, though a game's target may have been changed.
        `noise_seeds` decide which answers a noisy Oracle flips.
        """
        cohort = TextDialogues(self._parts.vocabulary, len(slots), self._parts.rules, noise_seeds)
        self._slots_of_cohort[cohort] = slots
        for slot, game, dialogue in zip(slots, games, cohort.dialogues, strict=True):
            self.games[slot] = game
            self.dialogues[slot] = dialogue  # the cohort appends each turn to this list
            self._cohort_of_slot[slot] = cohort
        objects = self._parts.tensors.objects_with_crops(torch.tensor(rows))
        each_game = range(len(games))
        targets = [game.target for game in games]
        self._targets.boxes[slots, 0] = objects.boxes[each_game, targets]
        self._targets.categories[slots, 0] = objects.categories[each_game, targets]

    def take_turn(self, questions: Sequence[str]) -> dict[int, int]:
        """Ask the question of each unfinished game. Return the guesses, by slot, of the games that end."""
        tokens_by_cohort = self._ask(questions)
        if tokens_by_cohort:
            self._answer(tokens_by_cohort)
        ended = self._remove_ended_games()
        if not ended:
            return {}
        games = [self.games[slot] for slot in ended]
        dialogues = [self.dialogues[slot] for slot in ended]
        return dict(zip(ended, self._parts.guesser(games, dialogues), strict=True))

    def _ask(self, questions: Sequence[str]) -> dict[TextDialogues, Tensor]:
        """Hand each cohort its questions. Return the tokens [games, words] of each cohort that goes on."""
        tokens_by_cohort = {}
        for cohort in self._slots_of_cohort:
            # If a slot has been reset, its earlier game is still in the old cohort.
            # An empty question ends that abandoned game.
            texts = [
                questions[slot] if self._cohort_of_slot.get(slot) is cohort else ""
                for slot in self._unfinished_slots(cohort)
            ]
            tokens = cohort.put(texts)
            if tokens is not None:
                tokens_by_cohort[cohort] = tokens
        return tokens_by_cohort

    def _answer(self, tokens_by_cohort: dict[TextDialogues, Tensor]) -> None:
        """Have the Oracle answer the questions of all cohorts at once, and share the answers out."""
        slots = [slot for cohort in tokens_by_cohort for slot in self._unfinished_slots(cohort)]
        oracle = self._parts.oracle
        target_indices = torch.zeros(len(self._targets.present), dtype=torch.long)  # each slot's only object
        oracle.begin(self._targets, target_indices)
        answers = answer(oracle, torch.cat(list(tokens_by_cohort.values())), torch.tensor(slots))
        counts = [len(tokens) for tokens in tokens_by_cohort.values()]
        for cohort, cohort_answers in zip(tokens_by_cohort, answers.split(counts), strict=True):
            cohort.hear(cohort_answers)

    def _remove_ended_games(self) -> list[int]:
        """Forget the games and the cohorts that have ended at this turn, and return those games' slots."""
        still_playing = {}
        for cohort in list(self._slots_of_cohort):
            slots = self._unfinished_slots(cohort)
            still_playing.update(dict.fromkeys(slots, cohort))
            if not slots:
                del self._slots_of_cohort[cohort]
        ended = sorted(self._cohort_of_slot.keys() - still_playing.keys())
        self._cohort_of_slot = still_playing
        return ended

    def _unfinished_slots(self, cohort: TextDialogues) -> list[int]:
        """Return the slots of the cohort's games that have not ended."""
        slots = self._slots_of_cohort[cohort]
        return [slots[game] for game in cohort.going]
