"""The RL step on a GPU, alone and four at once, and Table 1's time as projected from those rates."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import median

import click
import torch

from benchmarks.selfplay import engine_step
from benchmarks.timing import interleaved
from benchmarks.workload import RULES, Workload
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import PAPER_METHODS
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.replay import Scripted
from guesswhat.game.search import Greedy
from guesswhat.runtime.device import pick_device
from guesswhat.runtime.interleave import interleave
from guesswhat.training.rl.capture import WARM_UP, choose_step
from guesswhat.training.rl.policy_gradient import Learner

EPOCHS, STEPS_AN_EPOCH, VALID_GAMES = 80, 731, 24_000
ROUNDS = 5


def _captured_step(work: Workload, method: str) -> Callable[[], object]:
    """In fixed shapes the work is the same whatever is said, so no script is needed."""
    learner = Learner(
        work.players(), PAPER_METHODS[method], RULES, replace(work.settings, cuda_graph=True), 0
    )
    batch = work.batch(work.settings.batch_size)
    step = choose_step(learner, batch, method)
    for _ in range(WARM_UP + 1):
        step(batch)
    return lambda: step(batch)


def _validation_s(work: Workload) -> float:
    engine = new_engine(work.players(), RULES)
    batch = work.batch(engine.games)
    samplers = iter([Scripted(Greedy(), work.script(batch.targets)) for _ in range(ROUNDS + 1)])
    times = interleaved({"play": lambda: engine.play(batch, next(samplers))}, ROUNDS)
    return median(times["play"]) * VALID_GAMES / engine.games


def measure(work: Workload, steps: int) -> dict[str, object]:
    def repeated(step: Callable[[], object]) -> Iterator[None]:
        for _ in range(steps):
            step()
            yield

    def at_once(*group: Callable[[], object]) -> Callable[[], None]:
        return lambda: interleave(map(repeated, group), len(group), work.device)

    captured = {method: _captured_step(work, method) for method in PAPER_METHODS}
    contenders = {method: at_once(step) for method, step in captured.items()}
    contenders["four at once"] = at_once(*captured.values())
    contenders["reinforce, not captured"] = at_once(engine_step(work, "reinforce", steps * (ROUNDS + 1)))
    step_s = {name: median(own) / steps for name, own in interleaved(contenders, ROUNDS).items()}
    validation_s = _validation_s(work)

    def minutes(four_steps_s: float) -> float:
        return EPOCHS * (STEPS_AN_EPOCH * four_steps_s + len(PAPER_METHODS) * validation_s) / 60

    return {
        "device": torch.cuda.get_device_name(work.device) if work.device.type == "cuda" else "cpu",
        "torch": torch.__version__,
        "step_ms": {name: 1000 * took for name, took in step_s.items()},
        "validation_s": validation_s,
        "projected_minutes_in_a_row": minutes(sum(step_s[method] for method in PAPER_METHODS)),
        "projected_minutes_at_once": minutes(step_s["four at once"]),
    }


@click.command()
@click.option("--device", default="cuda", hidden=True)
@click.option("--shrink", default=1, hidden=True)
def main(device: str, shrink: int) -> None:
    """Measure the RL step on the GPU, and project the `paper` preset's four RL runs with validation."""
    try:
        pick_device(device)
    except GuessWhatError as error:
        raise click.ClickException(str(error)) from error
    click.echo(json.dumps(measure(Workload(device, shrink), max(1, 20 // shrink)), indent=2))


if __name__ == "__main__":
    main()
