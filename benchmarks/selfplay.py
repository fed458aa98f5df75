"""The whole RL step, against reference.py: play, Oracle, Guesser, both backward passes, both updates."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import click
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.reference import ReferenceLearner
from benchmarks.timing import interleaved, ratio
from benchmarks.workload import RULES, Workload
from guesswhat.config.settings import PAPER_METHODS, RLSettings
from guesswhat.device import pick_device
from guesswhat.game.batch import Batch
from guesswhat.game.replay import Replay, Scripted
from guesswhat.models.kernels import Affine, has_faster_onednn
from guesswhat.training.policy_gradient import Learner

_Step = Callable[[], object]


def _games(work: Workload, steps: int, plays: int = 1) -> list[tuple[Batch, Replay]]:
    """Make the games before the clock starts. Every contender gets the same ones, new at each step."""
    work.generator.manual_seed(0)
    batches = [work.batch(work.settings.batch_size) for _ in range(steps)]
    return [(batch, work.script(batch.targets.repeat_interleave(plays))) for batch in batches]


def engine_step(work: Workload, method: str, steps: int, settings: RLSettings | None = None) -> _Step:
    learner = Learner(work.players(), PAPER_METHODS[method], RULES, settings or work.settings, seed=0)
    sampler, games = learner.sampler, iter(_games(work, steps, learner.schedule.plays))

    def step() -> None:
        batch, script = next(games)
        learner.sampler = Scripted(sampler, script)
        learner.step(batch)

    return step


def plain_step(work: Workload, packed: bool, steps: int) -> _Step:
    learner = ReferenceLearner(work.players(), PAPER_METHODS["reinforce"], RULES, work.settings, packed)
    games = iter(_games(work, steps))
    return lambda: learner.step(*next(games))


def arithmetic(step: _Step) -> int:
    """Count the floating-point operations in a step's matrix products."""
    onednn = (
        {torch.ops.mkldnn._linear_pointwise: lambda x, _, *rest, out_shape: 2 * x[0] * x[1] * out_shape[1]}
        if has_faster_onednn()
        else {}
    )
    with FlopCounterMode(display=False, custom_mapping=onednn) as counter:
        step()
    return counter.get_total_flops()


def against_plain(work: Workload, rounds: int = 7) -> dict[str, Any]:
    """`floor_s` is a lower bound, at the best speed of a large product, which play's 64 rows cannot reach."""
    steps, side = rounds + 2, 2048 // work.shrink
    square = torch.randn(side, side)
    packed = Affine(square)
    contenders = {
        "padded": plain_step(work, False, steps),
        "engine": engine_step(work, "reinforce", steps),
        "packed": plain_step(work, True, steps),
        "product": lambda: [square @ square for _ in range(3)],
        "engine's product": lambda: [packed(square[0], square) for _ in range(3)],
    }
    times = interleaved(contenders, rounds)
    took = {name: median(own) for name, own in times.items()}
    plain = min(("padded", "packed"), key=took.__getitem__)
    flops, rate = (
        arithmetic(contenders["engine"]),
        3 * 2 * side**3 / min(*times["product"], *times["engine's product"]),
    )
    return {
        "plain_games_per_s": work.settings.batch_size / took[plain],
        "games_per_s": work.settings.batch_size / took["engine"],
        "speedup": ratio(times[plain], times["engine"]),
        "plain": plain,
        "step_s": {name: took[name] for name in ("padded", "packed", "engine")},
        "step_gflop": flops / 1e9,
        "product_gflop_per_s": rate / 1e9,
        "floor_s": flops / rate,
        "threads": torch.get_num_threads(),
    }


def against_plain_engine(work: Workload, rounds: int = 5) -> float:
    """Return how many times as long a step takes with `rl.backend: plain`."""
    backends = {"fast": work.settings, "plain": replace(work.settings, backend="plain")}
    steps = {name: engine_step(work, "reinforce", rounds + 1, own) for name, own in backends.items()}
    times = interleaved(steps, rounds)
    return ratio(times["plain"], times["fast"])


def against_reinforce(work: Workload, rounds: int = 21) -> dict[str, float]:
    names = ("dynamic", "reinforce", "parallel")
    times = interleaved({name: engine_step(work, name, rounds + 1) for name in names}, rounds)
    return {name: ratio(times[name], times["reinforce"]) for name in ("parallel", "dynamic")}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--questions", type=click.Path(exists=True, path_type=Path), help="Ask these, one a line.")
@click.option("--shrink", default=1, hidden=True)
def main(as_json: bool, questions: Path | None, shrink: int) -> None:
    """Time the RL step on the CPU, in float32, against plain PyTorch."""
    pick_device("cpu")
    result = against_plain(Workload(shrink=shrink, questions=questions))
    click.echo(
        json.dumps(result) if as_json else "\n".join(f"{key}: {value}" for key, value in result.items())
    )


if __name__ == "__main__":
    main()
