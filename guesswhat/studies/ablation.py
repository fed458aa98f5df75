"""Try entries of `methods` on the validation games, and on those alone."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import torch

from guesswhat.analysis.success import games_to_match
from guesswhat.config.settings import GameSettings, MethodSettings, RLSettings, rules_of, settings_of
from guesswhat.data.games.vocabulary import PAD
from guesswhat.models.oracle import Oracle
from guesswhat.report.cells import Table, at_most, cell
from guesswhat.selfplay.batch import Batch
from guesswhat.selfplay.fast.choice import new_engine
from guesswhat.selfplay.players import Players
from guesswhat.storage.curve import Curve
from guesswhat.training.rl.run import train_rl

_EARLY = 0.4  # the share of the first epoch after which success is measured too

Outcome = dict[str, Any]


def try_method(
    players: Players,
    other: Oracle,
    games: tuple[Batch, Batch],
    method: MethodSettings,
    rules: GameSettings,
    rl: RLSettings,
    seed: int,
) -> Outcome:
    """`games` are the training pictures and the validation games."""
    (pictures, valid), curve, early = games, Curve(), []
    rules = rules_of(method, rules)
    size = settings_of(method, rl).batch_size
    look = max(1, int(_EARLY * len(pictures.targets) / size))

    def success(who: Players) -> float:
        return 100 * float(new_engine(who, rules).play(valid).won.double().mean())

    for step, _ in enumerate(train_rl(players, pictures, valid, method, rules, rl, seed, curve), 1):
        if step == look:
            early.append((step * size, success(players)))
    plays = int(curve.epochs[1]["games"]) // len(pictures.targets)
    early = [(games * plays, value) for games, value in early]
    questions = new_engine(players, rules).play(valid).questions
    asked = questions[:, :, 0] != PAD
    again = (questions[:, :, None] == questions[:, None]).all(3).tril(-1).any(2) & asked
    return {
        "success": curve.best["valid_success"],
        "other_oracle": success(players._replace(oracle=other)),
        "repeats": 100 * float(again.any(1).to(torch.double).mean()),
        "questions": float(asked.sum(1).double().mean()),
        "curve": sorted([*early, *((row["games"], row["valid_success"]) for row in curve.epochs)]),
    }


def ablation_table(outcomes: Mapping[str, Sequence[Outcome]], target: float) -> Table:
    rows = [
        [
            "Entry",
            "Success %",
            "With another Oracle %",
            f"Games to reach {target:.1f}%",
            "Repeats %",
            "Questions",
        ]
    ]
    for name, seeds in outcomes.items():
        mean = {key: fmean(own[key] for own in seeds) for key in seeds[0] if key != "curve"}
        spread = f" ± {stdev(own['success'] for own in seeds):.1f}" if len(seeds) > 1 else ""
        figures = (
            cell(mean["other_oracle"], 1),
            at_most(games_to_match([own["curve"] for own in seeds], target)),
            cell(mean["repeats"], 0),
            cell(mean["questions"], 1),
        )
        rows.append([name, cell(mean["success"], 1) + spread, *figures])
    return rows
