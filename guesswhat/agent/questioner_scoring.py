"""Score an entry of `questioners` for the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import msgspec

from guesswhat.agent.playing import Misunderstandings, Played, guess_again, play_recorded
from guesswhat.agent.setup import Setup
from guesswhat.data.sources.layouts import played_game
from guesswhat.data.table import CHUNK
from guesswhat.data.vocabulary import STOP
from guesswhat.evaluation.idle import count_idle
from guesswhat.game.text import TextOracle, as_facts
from guesswhat.game.views import Ask
from guesswhat.models.seeding import seed_globals
from guesswhat.storage.results import Run, writing_played

_COMMONEST = 5  # so many of the unknown words are kept


def score_questioner(
    name: str,
    ask: Ask,
    batch_size: int,
    valid: Setup,
    test: Setup,
    with_other_oracle: Setup,
    noise_levels: Sequence[float],
    kept: Path,
) -> Run:
    """The test games are written to the file `kept`."""

    def play(setup: Setup, counted: Misunderstandings | None = None) -> list[Played]:
        seed_globals(setup.seed)
        return list(play_recorded(setup, ask, batch_size, counted))

    counted = Misunderstandings()
    played = play(test, counted)
    rules = test.rules
    with writing_played(kept) as file:
        file.writelines(msgspec.json.encode(played_game(*each)) + b"\n" for each in played)

    def percent_of_turns(count: int) -> float | None:
        return 100 * count / counted.turns if counted.turns else None

    return Run(
        name,
        test.seed,
        len(played),
        success=_success(played),
        valid_success=_success(play(valid)),
        questions=fmean(len(dialogue) for _, dialogue, _ in played),
        other_oracle_success=_success(play(with_other_oracle)),
        after_questions=[
            _success(guess_again(test, played, batch_size, turns + 1)) for turns in range(rules.max_questions)
        ],
        at_noise=[
            [level, _success(play(replace(test, rules=replace(rules, oracle_noise=level))))]
            for level in noise_levels
        ],
        idle_questions=percent_of_turns(_idle(test, played)),
        cut_turns=percent_of_turns(counted.cut_turns),
        unknown_word_questions=percent_of_turns(counted.turns_with_unknown_words),
        commonest_unknown_words=" ".join(word for word, _ in counted.unknown_words.most_common(_COMMONEST)),
    )


def _idle(setup: Setup, played: list[Played]) -> int:
    oracle, count = TextOracle(setup.oracle, setup.has_met_unknown_words), 0
    for start in range(0, len(played), CHUNK):
        rows, games = slice(start, start + CHUNK), setup.tensors
        facts = as_facts([dialogue for _, dialogue, _ in played[rows]], setup.vocabulary)
        count += count_idle(oracle, facts * (facts > STOP), games.seen(rows), games.targets[rows])
    return count


def _success(played: list[Played]) -> float:
    return 100 * sum(guess == game.target for game, _, guess in played) / len(played)
