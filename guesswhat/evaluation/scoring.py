"""Score agents on the held-out games, a chunk at a time, and write down what they played."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
import pyarrow as pa
import torch
from torch import Tensor

from guesswhat.config.settings import DecodingSettings, GameSettings
from guesswhat.data.features import Crops, Features
from guesswhat.data.records import ANSWERS, Game
from guesswhat.data.sources.layouts import played_game
from guesswhat.data.table import read_chunks, split_path, to_games
from guesswhat.data.tensors import Games, append_answers, as_text
from guesswhat.data.vocabulary import PAD, Vocabulary
from guesswhat.evaluation.idle import count_idle
from guesswhat.evaluation.new_objects import new_object_games
from guesswhat.game.batch import Batch
from guesswhat.game.engine import EVALUATION_BATCH, Engine
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import LearnedOracle, Players
from guesswhat.game.rollout import Rollout, Sampler, Tempered
from guesswhat.models.base import Model
from guesswhat.models.beam_search import Search
from guesswhat.models.oracle import Oracle
from guesswhat.models.seeding import seed_globals
from guesswhat.models.tape_reader import taped
from guesswhat.storage.results import Run, writing_played
from guesswhat.tempering import Single
from guesswhat.training.pretrain_guesser import guesser_examples
from guesswhat.training.pretrain_oracle import oracle_examples
from guesswhat.training.pretrain_qgen import qgen_examples
from guesswhat.training.supervised import Examples, measure

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluator:
    games: Path  # the folder of prepared games
    vocabulary: Vocabulary
    features: Features
    rules: GameSettings
    device: torch.device
    search: Search | None = None
    other_oracle: Oracle | None = None
    noise_levels: Sequence[float] = ()  # beside that of the rules
    crops: Crops | None = None

    def _chunks(self, split: str) -> Iterator[tuple[pa.Table, Games]]:
        for table in read_chunks(split_path(self.games, split)):
            yield table, Games.from_table(table, self.vocabulary, self.crops)

    @cached_property
    def _new_objects(self) -> list[Games]:
        return [
            Games.from_table(table, self.vocabulary, self.crops) for table in new_object_games(self.games)
        ]

    def describe_new_objects(self) -> dict[str, float]:
        counts = [count for games in self._new_objects for count in games.objects.present.sum(1).tolist()]
        return {"games": len(counts), "chance": fmean(100 / count for count in counts)} if counts else {}

    def _split(self, split: str) -> Iterator[Games]:
        return (games for _, games in self._chunks(split))

    def score(
        self, players: Players, method: str, seed: int, kept: Path, decoding: DecodingSettings | None = None
    ) -> Run:
        """Play every validation and test game with its recorded target, and the games about new objects.

        The test games that are not sampled go into the file `kept`. `decoding` holds the agent's own rules.
        """
        rules = replace(self.rules, decoding=self.rules.decoding.plus(decoding))
        seed_globals(seed)
        engine = new_engine(players, rules, search=self.search)

        def success(engine: Engine, chunks: Iterable[Games], sampler: Sampler | None = None) -> float:
            batches = (Batch.of(games, self.features, self.device, seed) for games in chunks)
            won = torch.cat([engine.play(batch, sampler).won for batch in batches])
            return 100 * int(won.sum()) / len(won)

        def on_test(players: Players = players, **changes: Any) -> float:
            return success(
                new_engine(players, replace(rules, **changes), search=self.search), self._split("test")
            )

        games = won = questions = idle = 0
        won_after = torch.zeros(self.rules.max_questions, dtype=torch.long, device=self.device)
        with writing_played(kept) as file:
            for table, chunk in self._chunks("test"):
                played = engine.play(batch := Batch.of(chunk, self.features, self.device, seed))
                file.write(b"".join(self.lines(to_games(table), played)))
                games += len(table)
                won += int(played.won.sum())
                questions += int((played.answers != PAD).sum())
                idle += count_idle(
                    LearnedOracle(players.oracle), played.questions, batch.objects, batch.targets
                )
                won_after += count_won_after(players, batch, played)
        # Words are drawn from the policy itself; the guess is still the likeliest.
        sampler = Tempered(Single(1.0), torch.Generator(self.device).manual_seed(seed), guess_tau=0.0)
        new, other, no_repeats = (
            self._new_objects,
            self.other_oracle,
            replace(rules.decoding, no_repeats=True),
        )
        run = Run(
            method,
            seed,
            games,
            success=100 * won / games,
            valid_success=success(engine, self._split("valid")),
            questions=questions / games,
            sampled_success=success(engine, self._split("test"), sampler),
            new_objects_success=success(engine, new) if new else None,
            new_objects_sampled_success=success(engine, new, sampler) if new else None,
            other_oracle_success=on_test(players._replace(oracle=other)) if other else None,
            no_repeats_success=100 * won / games
            if rules.decoding.no_repeats
            else on_test(decoding=no_repeats),
            after_questions=[100 * count / games for count in won_after.tolist()],
            at_noise=[[level, on_test(oracle_noise=level)] for level in self.noise_levels],
            idle_questions=100 * idle / questions if questions else None,
        )
        log.info("Scored %s-%d: %.2f%% on validation", method, seed, run.valid_success)
        return run

    def lines(self, games: list[Game], played: Rollout) -> Iterator[bytes]:
        """Yield each game as it was played, in the dataset's layout."""
        for game in map(
            played_game,
            games,
            as_text(played.questions, played.answers, self.vocabulary),
            played.guesses.tolist(),
        ):
            yield msgspec.json.encode(game) + b"\n"

    def describe_pretraining(self, players: Players) -> dict[str, Any]:
        """Return the fields of `Results` that are about the supervised agent and the data."""
        return {
            "models": self.score_models(players),
            "backbone": self.features.recipe["backbone"],
            "detector": {
                key: own for key, own in self.features.recipe.items() if key in ("detector", "knows_coco")
            },
            "confusion": self.confusion(players),
            "new_objects": self.describe_new_objects(),
        }

    def score_models(self, players: Players) -> dict[str, dict[str, float]]:
        """Return each pretrained model's loss and accuracy on the recorded test dialogues."""
        oracle, qgen, guesser = players
        device, features = self.device, self.features
        tasks: dict[Model, Callable[[Games], Examples]] = {
            oracle: partial(oracle_examples, oracle, device=device),
            guesser: partial(guesser_examples, guesser, device=device),
            qgen: partial(qgen_examples, qgen.without_leak, features=features, device=device),
        }
        scores = {model.role: measure(model, map(of, self._split("test"))) for model, of in tasks.items()}
        if qgen.directions > 1:  # two directions make no probability model, and so have no perplexity
            scores["qgen"].pop("loss", None)
        return scores

    @torch.no_grad()
    def confusion(self, players: Players) -> list[list[int]]:
        """Count the test questions by their recorded answer, and then by the Oracle's."""
        kinds = len(ANSWERS)
        counts = torch.zeros(kinds * kinds, dtype=torch.long)
        for games in self._split("test"):
            examples = oracle_examples(players.oracle.eval(), games, self.device)
            for start in range(0, len(examples.rows), EVALUATION_BATCH):
                with taped(players.oracle):
                    logits, recorded = examples.predict(examples.rows[start : start + EVALUATION_BATCH])
                counts += (recorded * kinds + logits.argmax(1)).cpu().bincount(minlength=len(counts))
        return counts.view(kinds, kinds).tolist()


@torch.no_grad()
def count_won_after(players: Players, batch: Batch, played: Rollout) -> Tensor:
    """Count the games that are won if the Guesser has to guess after 1, 2, ... questions."""
    facts = append_answers(played.questions, played.answers)
    won = facts.new_zeros(facts.shape[1])
    for rows in torch.arange(len(facts), device=facts.device).split(EVALUATION_BATCH):
        part = batch.take(rows)
        for turn in range(len(won)):
            with taped(players.guesser):
                guesses = players.guesser(facts[rows, : turn + 1], part.objects).argmax(1)
            won[turn] += (guesses == part.targets).sum()
    return won
