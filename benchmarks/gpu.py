"""All that can be learned of a GPU in eight minutes: the RL step, a short training, and the tests.

Each part has a process and a time limit of its own, since a failed capture can leave CUDA unusable.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

import click
import torch

from benchmarks import curves
from benchmarks.selfplay import engine_step
from benchmarks.timing import interleaved
from benchmarks.workload import RULES, Workload
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import PAPER_METHODS
from guesswhat.device import gpu_fault, gpu_name, pick_device
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.replay import Scripted
from guesswhat.game.search import Greedy
from guesswhat.jobs.interleave import interleave
from guesswhat.training.cuda_graph import WARM_UP, choose_step
from guesswhat.training.policy_gradient import Learner

EPOCHS, STEPS_AN_EPOCH, VALID_GAMES = 80, 731, 24_000
ROUNDS = 5
SECONDS, A_PART = 450, 100  # the limits of all the work, and of each part but the tests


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


def _step_ms(work: Workload, groups: Mapping[str, list[Callable[[], object]]]) -> dict[str, float]:
    """The steps of one group run at once."""

    def repeated(step: Callable[[], object]) -> Iterator[None]:
        for _ in range(_steps(work)):
            step()
            yield

    def at_once(group: list[Callable[[], object]]) -> Callable[[], None]:
        return lambda: interleave(map(repeated, group), len(group), work.device)

    times = interleaved({name: at_once(group) for name, group in groups.items()}, ROUNDS)
    return {name: 1000 * median(own) / _steps(work) for name, own in times.items()}


def _steps(work: Workload) -> int:
    return max(1, 10 // work.shrink)


def _uncaptured(work: Workload) -> dict[str, Any]:
    steps = {
        name: [engine_step(work, name, _steps(work) * (ROUNDS + 1))] for name in ("reinforce", "parallel")
    }
    return {
        "device": gpu_name(work.device) or "cpu",
        "uncaptured_step_ms": _step_ms(work, steps),
        "validation_s": _validation_s(work),
    }


def _captured(work: Workload) -> dict[str, Any]:
    steps = {method: _captured_step(work, method) for method in PAPER_METHODS}
    groups = {method: [step] for method, step in steps.items()} | {"four at once": list(steps.values())}
    return {"step_ms": _step_ms(work, groups)}


def _memory(work: Workload) -> dict[str, Any]:
    """The most that one run takes of the card, without its games."""
    learner = Learner(work.players(), PAPER_METHODS["reinforce"], RULES, work.settings, 0)
    learner.step(work.batch(work.settings.batch_size))
    (engine := new_engine(learner.engine.players, RULES)).play(work.batch(engine.games // work.shrink))
    if work.device.type != "cuda":
        return {}
    free, total = torch.cuda.mem_get_info()
    return {"a_run_reserved_bytes": torch.cuda.max_memory_reserved(), "card_used_bytes": total - free}


def _curves(work: Workload) -> dict[str, Any]:
    torch.set_num_threads(1)
    return {"curves": curves.train(work.device, work.shrink)}


PARTS = {"uncaptured": _uncaptured, "captured": _captured, "curves": _curves, "memory": _memory}


class Examination:
    """Gathers the figures, and shows each on stderr as soon as it is known."""

    def __init__(self) -> None:
        self.end = time.monotonic() + SECONDS
        self.figures: dict[str, Any] = {"torch": torch.__version__}
        self.failures: dict[str, str] = {}

    def run(self, name: str, arguments: list[str], limit: float = SECONDS) -> str | None:
        """Return what Python prints with these arguments, or note why it failed."""
        limit = max(0.0, min(limit, self.end - time.monotonic()))
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, *arguments], start_new_session=True, **pipes) as process:
            try:
                output, errors = process.communicate(timeout=limit)
                failure = (
                    process.returncode and f"status {process.returncode}: {(output + errors).strip()[-300:]}"
                )
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
                os.killpg(process.pid, signal.SIGKILL)  # with its own children
                if isinstance(stop, KeyboardInterrupt):
                    raise
                (output, errors), failure = process.communicate(), f"not done within {limit:.0f} s"
        click.echo(f"{name}: {errors}{output}", err=True)
        if failure:
            self.failures[name] = failure
        return None if failure else output

    def measure(self, part: str, device: str, shrink: int) -> dict[str, Any]:
        arguments = ["-m", "benchmarks.gpu", f"--part={part}", f"--device={device}", f"--shrink={shrink}"]
        return dict(json.loads(self.run(f"{part} on {device}", arguments, A_PART) or "{}"))


def projected(figures: Mapping[str, Any]) -> dict[str, float]:
    """Return the minutes of the `paper` preset's four runs with validation, in each way that was timed."""
    four_steps_ms = {}
    if plain := figures.get("uncaptured_step_ms"):
        four_steps_ms["uncaptured"] = 3 * plain["reinforce"] + plain["parallel"]
    if plain and (captured := figures.get("step_ms")):
        four_steps_ms["in_a_row"] = sum(captured[method] for method in PAPER_METHODS)
        four_steps_ms["at_once"] = captured["four at once"]
    return {
        f"projected_minutes_{way}": EPOCHS * (STEPS_AN_EPOCH * ms / 1000 + 4 * figures["validation_s"]) / 60
        for way, ms in four_steps_ms.items()
    }


def measure_all(device: str, shrink: int, tests: Sequence[str]) -> dict[str, Any]:
    examination = Examination()
    figures, failures = examination.figures, examination.failures
    for part in PARTS:
        figures |= examination.measure(part, device, shrink)
    if cpus := examination.measure("curves", "cpu", shrink).get("curves"):
        figures["cpu_curves"] = cpus
    if cpus and "curves" in figures and (names := curves.disagreeing(figures["curves"], cpus)):
        failures["curves"] = f"these are too far from the CPU's: {', '.join(names)}"
    if tests and (output := examination.run("tests", ["-m", "pytest", "--quiet", "-m", "gpu", *tests])):
        figures["tests"] = output.splitlines()[-1]
    return figures | projected(figures) | {"failures": failures}


@click.command()
@click.argument("tests", nargs=-1)
@click.option("--device", default="cuda", hidden=True)
@click.option("--shrink", default=1, hidden=True)
@click.option("--part", hidden=True)
def main(tests: tuple[str, ...], device: str, shrink: int, part: str | None) -> None:
    """Measure the GPU, run the GPU tests among TESTS, and print one JSON object. Any failure exits with 1."""
    if part:
        try:
            pick_device(device)
        except GuessWhatError as error:
            raise click.ClickException(str(error)) from error
        return click.echo(json.dumps(PARTS[part](Workload(device, shrink))))
    if device != "cpu" and not torch.cuda.device_count():
        raise click.ClickException(gpu_fault(0) or "torch sees no GPU")
    click.echo(json.dumps(figures := measure_all(device, shrink, tests), indent=2))
    sys.exit(bool(figures["failures"]))


if __name__ == "__main__":
    main()
