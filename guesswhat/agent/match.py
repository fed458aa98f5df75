"""Games side by side, each at its own turn. Their questions go to the Oracle in one call."""

from collections.abc import Sequence

import torch
from torch import Tensor

from guesswhat.agent.setup import Setup
from guesswhat.data.records import Dialogue, Game
from guesswhat.data.table import to_games
from guesswhat.data.tensors import Objects
from guesswhat.game.rollout import answer
from guesswhat.game.text import TextDialogues, TextOracle


class Match:
    """Each seat has one game at a time."""

    def __init__(self, setup: Setup, seats: int) -> None:
        self.setup, self.oracle = setup, TextOracle(setup.oracle, setup.has_met_unknown_words)
        self.games: dict[int, Game] = {}
        self.dialogues: dict[int, Dialogue] = {}
        self._rounds: dict[TextDialogues, list[int]] = {}  # the games that began together, and their seats
        self._round_of: dict[int, TextDialogues] = {}  # for the seats whose game goes on
        # The Oracle is shown the target alone.
        present = torch.ones(seats, 1, dtype=torch.bool)
        self._targets = Objects(torch.zeros(seats, 1, setup.oracle.sizes.box), present.long(), present)

    def recorded(self, rows: Sequence[int]) -> list[Game]:
        return to_games(self.setup.games.take(rows))

    def begin(self, seats: list[int], rows: list[int], games: list[Game], noise_seeds: Tensor) -> None:
        """The games are those recorded in these rows, perhaps with other targets."""
        together = TextDialogues(self.setup.vocabulary, len(seats), self.setup.rules, noise_seeds)
        self._rounds[together] = seats
        for seat, game, dialogue in zip(seats, games, together.dialogues, strict=True):
            self.games[seat], self.dialogues[seat], self._round_of[seat] = game, dialogue, together
        objects = self.setup.tensors.seen(torch.tensor(rows))
        targets = range(len(games)), [game.target for game in games]
        self._targets.boxes[seats, 0] = objects.boxes[targets]
        self._targets.categories[seats, 0] = objects.categories[targets]

    def take_turn(self, questions: Sequence[str]) -> dict[int, int]:
        """Put each seat's question, if its game goes on. Return the guess of each seat whose game ends."""
        asked, asking = {}, list[int]()
        for together, seats in self._rounds.items():
            # A seat that has begun another game has given this one up.
            own = (seats[game] for game in together.going)
            tokens = together.put([questions[seat] * (self._round_of.get(seat) is together) for seat in own])
            if tokens is not None:
                asked[together] = tokens
                asking += [seats[game] for game in together.going]
        if asked:
            self.oracle.begin(self._targets, torch.zeros(len(self._targets.present), dtype=torch.long))
            answers = answer(self.oracle, torch.cat(list(asked.values())), torch.tensor(asking))
            for together, part in zip(asked, answers.split([*map(len, asked.values())]), strict=True):
                together.hear(part)
        self._rounds = {together: seats for together, seats in self._rounds.items() if together.going}
        going = {seats[game]: together for together, seats in self._rounds.items() for game in together.going}
        ended, self._round_of = sorted(self._round_of.keys() - going.keys()), going
        if not ended:
            return {}
        guesses = self.setup.guesses(
            [self.games[seat] for seat in ended], [self.dialogues[seat] for seat in ended]
        )
        return dict(zip(ended, guesses, strict=True))
