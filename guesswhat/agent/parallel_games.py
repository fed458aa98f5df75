"""Take the turns of many games side by side, for the vector environment.

The environment has a fixed number of *slots*, each of which holds one game at a time. The game loop plays
games that begin together, but here a slot can restart while the others go on. So each *cohort*, that is, the
games that began at the same step, gets a loop of its own. All their questions go to the Oracle in one call.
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

    table: pa.Table  # the recorded games of one split
    tensors: Games  # the same games
    pictures: ProjectPictures
    vocabulary: Vocabulary
    rules: GameSettings
    seed: int  # that of the pretrained models
    oracle: TextOracle
    guesser: FunctionGuesser


class ParallelGames:
    """`games` and `dialogues` hold the present or the last game of each slot."""

    def __init__(self, parts: EnvironmentParts, slots: int) -> None:
        self.games: dict[int, Game] = {}
        self.dialogues: dict[int, Dialogue] = {}
        self._parts = parts
        self._slots_of_cohort: dict[TextDialogues, list[int]] = {}  # in the order of the cohort's games
        self._cohort_of_slot: dict[int, TextDialogues] = {}  # only for the slots whose game goes on
        # The Oracle is shown one object for each slot, which is the target.
        self._targets = Objects(
            boxes=torch.zeros(slots, 1, parts.oracle.oracle.sizes.box),
            categories=torch.ones(slots, 1, dtype=torch.long),
            present=torch.ones(slots, 1, dtype=torch.bool),
        )

    def begin(self, slots: list[int], rows: list[int], games: list[Game], noise_seeds: Tensor) -> None:
        """Begin a game in each of these slots: the one recorded in that row, perhaps with another target."""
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
        """Put each slot's question, if its game goes on. Return the guess of each slot whose game ends."""
        asked = self._put(questions)
        if asked:
            self._answer(asked)
        ended = self._remove_ended_games()
        if not ended:
            return {}
        games = [self.games[slot] for slot in ended]
        dialogues = [self.dialogues[slot] for slot in ended]
        return dict(zip(ended, self._parts.guesser(games, dialogues), strict=True))

    def _put(self, questions: Sequence[str]) -> dict[TextDialogues, Tensor]:
        """Hand each cohort its questions. Return the tokens [games, words] of those that need answers."""
        asked = {}
        for cohort in self._slots_of_cohort:
            # If a slot has been reset, its earlier game is still in the old cohort, and must be ended.
            texts = [
                questions[slot] if self._cohort_of_slot.get(slot) is cohort else ""
                for slot in self._going_slots(cohort)
            ]
            tokens = cohort.put(texts)
            if tokens is not None:
                asked[cohort] = tokens
        return asked

    def _answer(self, asked: dict[TextDialogues, Tensor]) -> None:
        """Have the Oracle answer the questions of all cohorts at once, and share the answers out."""
        slots = [slot for cohort in asked for slot in self._going_slots(cohort)]
        oracle = self._parts.oracle
        oracle.begin(self._targets, torch.zeros(len(self._targets.present), dtype=torch.long))
        answers = answer(oracle, torch.cat(list(asked.values())), torch.tensor(slots))
        counts = [len(tokens) for tokens in asked.values()]
        for cohort, cohort_answers in zip(asked, answers.split(counts), strict=True):
            cohort.hear(cohort_answers)

    def _remove_ended_games(self) -> list[int]:
        """Forget the games and the cohorts that have ended at this turn, and return those games' slots."""
        still_going = {}
        for cohort in list(self._slots_of_cohort):
            slots = self._going_slots(cohort)
            still_going.update(dict.fromkeys(slots, cohort))
            if not slots:
                del self._slots_of_cohort[cohort]
        ended = sorted(self._cohort_of_slot.keys() - still_going.keys())
        self._cohort_of_slot = still_going
        return ended

    def _going_slots(self, cohort: TextDialogues) -> list[int]:
        slots = self._slots_of_cohort[cohort]
        return [slots[game] for game in cohort.going]
