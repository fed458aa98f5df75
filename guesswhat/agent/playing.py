"""Have a function ask in a split's recorded games, through the environment."""

from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial

from gymnasium.vector import AutoresetMode

from guesswhat.agent.environment import VectorGame
from guesswhat.agent.setup import Setup, call_player
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import Dialogue, Game
from guesswhat.data.table import to_games
from guesswhat.data.typed_text import read_turn
from guesswhat.game.views import Ask, QuestionerView

Played = tuple[Game, Dialogue, int]  # with the index of the object that was guessed


@dataclass
class Misunderstandings:
    """Counts the turns that the Oracle could not take as the questioner meant them."""

    turns: int = 0
    cut_turns: int = 0  # those that held more than one question
    turns_with_unknown_words: int = 0
    unknown_words: Counter[str] = field(default_factory=Counter)

    def count(self, unknown_words: list[str], was_cut: bool) -> None:
        self.turns += 1
        self.cut_turns += was_cut
        self.turns_with_unknown_words += bool(unknown_words)
        self.unknown_words.update(unknown_words)


def play_recorded(
    setup: Setup, ask: Ask, batch_size: int, misunderstandings: Misunderstandings | None = None
) -> Iterator[Played]:
    """Yield the games in their order. `ask` is given those of a batch that are still going."""
    env_of = cache(partial(VectorGame, setup, autoreset=AutoresetMode.DISABLED))
    for start in range(0, len(setup.games), batch_size):
        games = to_games(setup.games[start : start + batch_size])
        env, guesses = env_of(len(games)), dict[int, int]()
        seen, _ = env.reset(options={"games": range(start, start + len(games))})
        unknown: list[list[str]] = [[] for _ in games]
        while going := [seat for seat in range(len(games)) if seat not in guesses]:
            views = [
                QuestionerView(
                    list(seen["dialogue"][seat]),
                    partial(setup.pictures.open, games[seat].picture),
                    unknown_words=unknown[seat],
                    detections=copy(setup.detections.found.get(games[seat].picture.id, ())),
                )
                for seat in going
            ]
            questions = dict(zip(going, call_player("ask", ask, views), strict=True))
            for seat, question in questions.items():
                if not isinstance(question, str | None):
                    raise GuessWhatError(
                        f"ask: returned {question!r} for game {games[seat].id}; return text or None"
                    )
            seen, _, ended, _, infos = env.step([questions.get(seat) for seat in range(len(games))])
            guesses |= {seat: int(infos["guess"][seat]) for seat in going if ended[seat]}
            unknown = infos["unknown_words"]
            for seat, question in questions.items():
                if misunderstandings and question and question.strip():
                    misunderstandings.count(unknown[seat], was_cut=bool(read_turn(question).ignored))
        yield from ((game, list(seen["dialogue"][seat]), guesses[seat]) for seat, game in enumerate(games))


def guess_again(
    setup: Setup, played: list[Played], batch_size: int, turns: int | None = None
) -> list[Played]:
    """Have the setup's guesser guess after these dialogues, or after their first `turns`."""
    found: list[Played] = []
    for start in range(0, len(played), batch_size):
        games, dialogues, _ = zip(*played[start : start + batch_size], strict=True)
        found += zip(games, dialogues, setup.guesses(games, [own[:turns] for own in dialogues]), strict=True)
    return found
