"""Score players. The pipeline and `guesswhat.score` both use `Scorer`, so they give a player the same score.

A *team* is a questioner and a guesser, with the Oracle that answers them (see teams.py). It plays the
*recorded* games of a split: it gets the dataset's pictures and targets, and makes its own dialogues.
*Success* is the percentage of games in which the team's guess is the target.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import torch

from guesswhat.data.features import Crops
from guesswhat.data.sampling import read_sample_chunks
from guesswhat.data.sources.layouts import played_game_as_json
from guesswhat.data.table import split_path
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import PAD, Vocabulary
from guesswhat.evaluation.new_objects import new_object_games
from guesswhat.evaluation.possible_objects import count_guesser_errors, count_idle
from guesswhat.evaluation.teams import Chunk, PlayedChunk, QGenTeam, Team
from guesswhat.game.rollout import TemperedSampler
from guesswhat.models.oracle import Oracle
from guesswhat.models.seeding import seed_globals
from guesswhat.storage.results import Run, writing_played
from guesswhat.tempering import Single

log = logging.getLogger(__name__)

_UNKNOWN_WORDS_NAMED = 5  # how many of the commonest unknown words are reported


@dataclass
class Misunderstandings:
    """Counts the turns in which the Oracle could not follow a questioner that writes text."""

    turns: int = 0
    cut_turns: int = 0  # turns that held several questions, of which only the first was answered
    turns_with_unknown_words: int = 0
    unknown_words: Counter[str] = field(default_factory=Counter)

    def add(self, played: PlayedChunk) -> None:
        """Add these games to the counts. QGen writes tokens and not text, so its games add nothing."""
        self.cut_turns += played.cut_turns
        for dialogue in played.written or []:
            for question, _ in dialogue:
                unknown_words = played.chunk.vocabulary.unknown_words(question)
                self.turns += 1
                if unknown_words:
                    self.turns_with_unknown_words += 1
                    self.unknown_words.update(unknown_words)

    @property
    def commonest_unknown_words(self) -> list[str]:
        return [word for word, _ in self.unknown_words.most_common(_UNKNOWN_WORDS_NAMED)]


@dataclass(frozen=True)
class Scorer:
    """Has a team play a project's recorded games, and measures the outcome."""

    games: Path  # the folder of the prepared games
    vocabulary: Vocabulary
    seed: int  # for the Oracle's noise, and for any random choices of the players
    crops: Crops | None = None  # the image features of the objects, if the players see them
    limit: int | None = None  # how many games of a split are played, chosen by sampling.py; None for all

    def chunks(self, split: str, round_name: str = "") -> Iterator[Chunk]:
        """Yield the games of a split, a few thousand at a time. `round_name` goes into the chunks' names."""
        for number, table in enumerate(read_sample_chunks(split_path(self.games, split), self.limit)):
            yield self._chunk(table, name=f"{split}{round_name}-{number}")

    def _chunk(self, table: pa.Table, name: str = "") -> Chunk:
        tensors = Games.from_table(table, self.vocabulary, self.crops)
        return Chunk(table, tensors, self.vocabulary, self.seed, name)

    def play(self, team: Team, split: str, round_name: str = "") -> Iterator[PlayedChunk]:
        """Have the team play a split. A player that draws random numbers draws the same ones each time.

        If a scoring plays a split several times, each further round needs a `round_name` of its own.
        """
        seed_globals(self.seed)
        for chunk in self.chunks(split, round_name):
            yield team.play(chunk)

    def score(
        self,
        team: Team,
        name: str,
        played_file: Path,
        other_oracle: Oracle | None = None,
        noise_levels: Sequence[float] = (),
    ) -> Run:
        """Return all the scores of the team, as a row for runs.csv. Write its test games into `played_file`.

        To test robustness, the test games are played again with `other_oracle`, which the team did not train
        with, and at each of the `noise_levels`, which are shares of the Oracle's answers that get flipped.
        """
        totals = _TestTotals(team)
        with writing_played(played_file) as file:
            for played in self.play(team, "test"):
                file.write(b"".join(msgspec.json.encode(game) + b"\n" for game in as_records(played)))
                totals.add(played)
        run = totals.as_run(name, self.seed, valid_success=_success(self.play(team, "valid")))

        if isinstance(team, QGenTeam):
            run = self._add_scores_of_qgen(run, team)
        if other_oracle:
            with_other_oracle = replace(team, oracle=other_oracle)
            success = _success(self.play(with_other_oracle, "test", round_name="-other-oracle"))
            run = replace(run, other_oracle_success=success)
        for level in noise_levels:
            with_noise = replace(team, rules=replace(team.rules, oracle_noise=level))
            run.at_noise.append(
                [level, _success(self.play(with_noise, "test", round_name=f"-noise-{level}"))]
            )
        log.info("Scored %s-%d: %.2f%% on validation", name, self.seed, run.valid_success)
        return run

    def _add_scores_of_qgen(self, run: Run, team: QGenTeam) -> Run:
        """Add the scores that only QGen has: in sampled play, on new objects, and with no-repeat decoding."""
        # In sampled play, QGen's words are drawn at temperature 1. The guess is still the likeliest object.
        generator = torch.Generator(team.device).manual_seed(self.seed)
        sampler = TemperedSampler(Single(1.0), generator, guess_tau=0.0)
        sampled_success = _success(team.play(chunk, sampler) for chunk in self.chunks("test"))
        run = replace(run, sampled_success=sampled_success)

        # These games are on training pictures, about objects that no training game has as its target.
        new_objects = [self._chunk(table) for table in new_object_games(self.games, self.limit)]
        if new_objects:
            run = replace(
                run,
                new_objects_success=_success(team.play(chunk) for chunk in new_objects),
                new_objects_sampled_success=_success(team.play(chunk, sampler) for chunk in new_objects),
            )

        # No-repeat decoding forbids QGen to ask a question twice. A team may have played that way already.
        if team.rules.decoding.no_repeats:
            return replace(run, no_repeats_success=run.success)
        decoding = replace(team.rules.decoding, no_repeats=True)
        without_repeats = replace(team, rules=replace(team.rules, decoding=decoding))
        return replace(run, no_repeats_success=_success(self.play(without_repeats, "test")))


def as_records(played: PlayedChunk) -> Iterator[dict[str, Any]]:
    """Yield each game as it was played, in the layout of the dataset's files."""
    guesses = played.guesses.tolist()
    for game, dialogue, guess in zip(played.chunk.games, played.dialogues, guesses, strict=True):
        yield played_game_as_json(game, dialogue, guess)


class _TestTotals:
    """Adds up, chunk by chunk, what a team did in the test games."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self.games = 0
        self.wins = 0
        self.wins_after_each_turn = np.zeros(team.rules.max_questions, int)
        self.questions = 0
        self.idle_questions = 0  # those that ruled out no object
        self.guesser_errors = 0  # games that were lost although their answers singled out the target
        self.misunderstandings = Misunderstandings()

    def add(self, played: PlayedChunk) -> None:
        """Count the games of one more chunk."""
        games = played.chunk.tensors
        self.games += len(games)
        self.wins += played.wins
        self.questions += int((played.answers != PAD).sum())
        oracle = self.team.answerer()
        objects = games.objects_with_crops()
        self.idle_questions += count_idle(oracle, played.questions, objects, games.targets)
        self.guesser_errors += count_guesser_errors(
            oracle, played.questions, played.answers, played.guesses, objects, games.targets
        )
        self.wins_after_each_turn += self.team.wins_after_each_turn(played)
        self.misunderstandings.add(played)

    def as_run(self, name: str, seed: int, valid_success: float) -> Run:
        """Return the totals as the percentages and means of a row of runs.csv."""
        counts = self.misunderstandings
        return Run(
            method=name,
            seed=seed,
            games=self.games,
            success=100 * self.wins / self.games,
            valid_success=valid_success,
            questions=self.questions / self.games,
            after_questions=[100 * wins / self.games for wins in self.wins_after_each_turn.tolist()],
            idle_questions=_percent(self.idle_questions, self.questions),
            lost_to_ambiguity=100 * (self.games - self.wins - self.guesser_errors) / self.games,
            lost_by_guesser=100 * self.guesser_errors / self.games,
            cut_turns=_percent(counts.cut_turns, counts.turns),
            unknown_word_questions=_percent(counts.turns_with_unknown_words, counts.turns),
            commonest_unknown_words=" ".join(counts.commonest_unknown_words),
        )


def _success(chunks: Iterable[PlayedChunk]) -> float:
    games = 0
    wins = 0
    for played in chunks:
        games += len(played.guesses)
        wins += played.wins
    return 100 * wins / games


def _percent(count: int, total: int) -> float | None:
    return 100 * count / total if total else None
