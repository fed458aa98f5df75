"""Time a whole RL step, from play to update, against the plain PyTorch of reference.py.

Run `python -m benchmarks.selfplay`. The reference can give its LSTMs padded or packed sequences. Both are
timed, and the faster one counts.
"""

import json
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import click
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.reference import ReferenceLearner
from benchmarks.timing import median_ratio, time_in_turns
from benchmarks.workload import RULES, Workload
from guesswhat.config.settings import PAPER_METHODS, MethodSettings
from guesswhat.device import pick_device
from guesswhat.game.batch import Batch
from guesswhat.game.replay import Replay, TimingSampler
from guesswhat.models.kernels import Affine, has_faster_onednn
from guesswhat.training.learners import new_learner

Step = Callable[[], object]

ROUNDS = 7
_PRODUCTS = 3  # of two square matrices, in one timed call


def measure(work: Workload) -> dict[str, Any]:
    """Return the speed of our step and of the reference, which the keys call `plain`.

    `floor_s` is the time that the step's matrix products would take at the speed of one large product. It is
    a lower bound, since the small batches of play cannot reach that speed.
    """
    steps = ROUNDS + 2  # with one to warm up, and one whose operations are counted
    side = 2048 // work.shrink
    square = torch.randn(side, side)
    engines_product = Affine(square)  # the fast engine's own way to multiply
    contenders = {
        "padded": reference_step(work, steps, packed=False),
        "engine": engine_step(work, PAPER_METHODS["reinforce"], steps),
        "packed": reference_step(work, steps, packed=True),
        "product": lambda: [square @ square for _ in range(_PRODUCTS)],
        "engine's product": lambda: [engines_product(square[0], square) for _ in range(_PRODUCTS)],
    }
    times = time_in_turns(contenders, ROUNDS)
    step_seconds = {name: median(times[name]) for name in ("padded", "packed", "engine")}
    reference = "padded" if step_seconds["padded"] <= step_seconds["packed"] else "packed"

    step_flops = count_flops(contenders["engine"])
    best_flops_per_second = _PRODUCTS * 2 * side**3 / min(times["product"] + times["engine's product"])
    return {
        "plain_games_per_s": work.settings.batch_size / step_seconds[reference],
        "games_per_s": work.settings.batch_size / step_seconds["engine"],
        "speedup": median_ratio(times[reference], times["engine"]),
        "plain": reference,
        "step_s": step_seconds,
        "step_gflop": step_flops / 1e9,
        "product_gflop_per_s": best_flops_per_second / 1e9,
        "floor_s": step_flops / best_flops_per_second,
        "threads": torch.get_num_threads(),
    }


def engine_step(work: Workload, method: MethodSettings, steps: int) -> Step:
    """Return a function that takes the project's own RL step. It can be called `steps` times."""
    learner = new_learner(work.players(), method, RULES, work.settings, seed=0)
    sampler = learner.sampler
    games = iter(_scripted_games(work, steps, learner.plays))

    def step() -> None:
        batch, script = next(games)
        learner.sampler = TimingSampler(sampler, script)
        learner.step(batch)

    return step


def reference_step(work: Workload, steps: int, packed: bool) -> Step:
    """Return a function that takes the reference's step of REINFORCE. It can be called `steps` times."""
    learner = ReferenceLearner(work.players(), PAPER_METHODS["reinforce"], RULES, work.settings, packed)
    games = iter(_scripted_games(work, steps, plays=1))

    def step() -> None:
        batch, script = next(games)
        learner.step(batch, script)

    return step


def count_flops(step: Step) -> int:
    """Call `step`, and return the number of floating-point operations in its matrix products."""

    def linear_flops(input_shape: torch.Size, *_: object, out_shape: torch.Size) -> int:
        rows, inputs = input_shape
        return 2 * rows * inputs * out_shape[1]

    formulas = {}
    if has_faster_onednn():  # the engine then calls an operator that torch's counter does not know
        formulas[torch.ops.mkldnn._linear_pointwise] = linear_flops
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        step()
    return counter.get_total_flops()


def _scripted_games(work: Workload, steps: int, plays: int) -> list[tuple[Batch, Replay]]:
    """Return a batch and its script for each step. Every contender gets the same, made before any timing."""
    work.generator.manual_seed(0)
    batches = [work.batch(work.settings.batch_size) for _ in range(steps)]
    return [(batch, work.script(batch.targets.repeat_interleave(plays))) for batch in batches]


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--questions", type=click.Path(exists=True, path_type=Path), help="Ask these, one a line.")
@click.option("--shrink", default=1, hidden=True)
def main(as_json: bool, questions: Path | None, shrink: int) -> None:
    """Time the RL step on the CPU, in float32, against plain PyTorch."""
    pick_device("cpu")  # this also sets the CPU up as training does
    result = measure(Workload(shrink=shrink, questions=questions))
    if as_json:
        click.echo(json.dumps(result))
    else:
        for key, value in result.items():
            click.echo(f"{key}: {value}")


if __name__ == "__main__":
    main()
