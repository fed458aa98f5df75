"""`make benchmark-gpu`: in under eight minutes, time the RL step on a GPU, and check the GPU's results.

The work is split into the `PARTS` below, followed by the tests that need a GPU. Each part runs in a process
of its own, with a time limit, because a failed capture of a CUDA graph can leave CUDA unusable. So a part
that fails costs only its own figures.

It must run on a bare GPU machine, so it imports none of dvc, msgspec, gymnasium, ruamel and tabulate.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import click
import torch

from benchmarks import curves
from benchmarks.selfplay import Step, engine_step
from benchmarks.timing import time_in_turns
from benchmarks.workload import RULES, Workload
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import PAPER_METHODS
from guesswhat.device import gpu_name, gpu_problem, pick_device
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.replay import TimingSampler
from guesswhat.game.search import Greedy
from guesswhat.jobs.interleave import interleave
from guesswhat.training.cuda_graph import WARM_UP_STEPS, choose_step
from guesswhat.training.learners import new_learner

Numbers = dict[str, Any]

# The size of one of the paper's runs.
EPOCHS = 80
STEPS_PER_EPOCH = 731
VALID_GAMES = 24_000

ROUNDS = 5
TOTAL_SECONDS = 450  # the limit of all the work
PART_SECONDS = 100  # the limit of each part; the tests get what is left


def time_uncaptured(work: Workload) -> Numbers:
    """Time ordinary steps of REINFORCE and Parallel-TPG, and one validation."""
    steps = _steps_per_round(work) * (ROUNDS + 1)
    groups = {
        method: [engine_step(work, PAPER_METHODS[method], steps)] for method in ("reinforce", "parallel")
    }
    return {
        "device": gpu_name(work.device) or "cpu",
        "uncaptured_step_ms": _step_milliseconds(work, groups),
        "validation_s": _validation_seconds(work),
    }


def time_captured(work: Workload) -> Numbers:
    """Time steps that are replayed as CUDA graphs: each of the paper's methods alone, and all at once."""
    steps = {method: _captured_step(work, method) for method in PAPER_METHODS}
    groups = {method: [step] for method, step in steps.items()}
    groups["four at once"] = list(steps.values())
    return {"step_ms": _step_milliseconds(work, groups)}


def train_briefly(work: Workload) -> Numbers:
    """Return the learning curves of a short training, to be compared with the CPU's."""
    torch.set_num_threads(1)
    return {"curves": curves.learning_curves(work.device, work.shrink)}


def measure_memory(work: Workload) -> Numbers:
    """Return the most that one run takes of the card, without its games."""
    players = work.players()
    learner = new_learner(players, PAPER_METHODS["reinforce"], RULES, work.settings, seed=0)
    learner.step(work.batch(work.settings.batch_size))
    validation_engine = new_engine(players, RULES)
    validation_engine.play(work.batch(validation_engine.batch_size // work.shrink))
    if work.device.type != "cuda":
        return {}
    free, total = torch.cuda.mem_get_info()
    return {"a_run_reserved_bytes": torch.cuda.max_memory_reserved(), "card_used_bytes": total - free}


PARTS: dict[str, Callable[[Workload], Numbers]] = {
    "uncaptured": time_uncaptured,
    "captured": time_captured,
    "curves": train_briefly,
    "memory": measure_memory,
}


class PartRunner:
    """Runs processes one after another, within TOTAL_SECONDS for all, and notes which of them fail."""

    def __init__(self) -> None:
        self.deadline = time.monotonic() + TOTAL_SECONDS
        self.failures: dict[str, str] = {}

    def measure(self, part: str, device: str, shrink: int) -> Numbers:
        """Return the figures of one of the PARTS, or none if it fails."""
        arguments = ["-m", "benchmarks.gpu", f"--part={part}", f"--device={device}", f"--shrink={shrink}"]
        output = self.run(f"{part} on {device}", arguments, PART_SECONDS)
        return dict(json.loads(output)) if output else {}

    def run(self, name: str, arguments: list[str], limit: float = TOTAL_SECONDS) -> str | None:
        """Run Python with these arguments, and return what it prints. On a failure, note why and return None.

        All its output is also shown on stderr, so that each figure appears as soon as it is known.
        """
        limit = max(0.0, min(limit, self.deadline - time.monotonic()))
        with subprocess.Popen(
            [sys.executable, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # so that `killpg` ends it together with its own children
        ) as process:
            try:
                output, errors = process.communicate(timeout=limit)
                if process.returncode != 0:
                    self.failures[name] = f"status {process.returncode}: {(output + errors).strip()[-300:]}"
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                output, errors = process.communicate()
                self.failures[name] = f"not done within {limit:.0f} s"
            except KeyboardInterrupt:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        click.echo(f"{name}: {errors}{output}", err=True)
        return None if name in self.failures else output


def measure_all(device: str, shrink: int, tests: Sequence[str]) -> Numbers:
    """Run all the parts, compare the curves with the CPU's, and run the GPU tests among `tests`."""
    runner = PartRunner()
    figures: Numbers = {"torch": torch.__version__}
    for part in PARTS:
        figures |= runner.measure(part, device, shrink)

    cpu_curves = runner.measure("curves", "cpu", shrink).get("curves")
    if cpu_curves:
        figures["cpu_curves"] = cpu_curves
    if cpu_curves and "curves" in figures:
        names = curves.disagreeing(figures["curves"], cpu_curves)
        if names:
            runner.failures["curves"] = f"these are too far from the CPU's: {', '.join(names)}"

    if tests:
        output = runner.run("tests", ["-m", "pytest", "--quiet", "-m", "gpu", *tests])
        if output:
            figures["tests"] = output.splitlines()[-1]
    return figures | projected_minutes(figures) | {"failures": runner.failures}


def projected_minutes(figures: Numbers) -> dict[str, float]:
    """Return the minutes of the paper's four runs with their validation, in each way that was timed."""
    uncaptured = figures.get("uncaptured_step_ms")
    if not uncaptured:  # then the validation was not timed either
        return {}
    # The time of one step of each of the four methods. Single-TPG and Dynamic-TPG cost what REINFORCE does.
    four_steps_ms = {"uncaptured": 3 * uncaptured["reinforce"] + uncaptured["parallel"]}
    captured = figures.get("step_ms")
    if captured:
        four_steps_ms["in_a_row"] = sum(captured[method] for method in PAPER_METHODS)
        four_steps_ms["at_once"] = captured["four at once"]

    minutes = {}
    for way, milliseconds in four_steps_ms.items():
        epoch_seconds = STEPS_PER_EPOCH * milliseconds / 1000 + 4 * figures["validation_s"]
        minutes[f"projected_minutes_{way}"] = EPOCHS * epoch_seconds / 60
    return minutes


def _captured_step(work: Workload, method: str) -> Step:
    """Return a function that replays a step. Its work is the same whatever is said, so it needs no script."""
    settings = replace(work.settings, cuda_graph=True)
    learner = new_learner(work.players(), PAPER_METHODS[method], RULES, settings, seed=0)
    batch = work.batch(settings.batch_size)
    step = choose_step(learner, batch, method)
    for _ in range(WARM_UP_STEPS + 1):  # the last of these is the capture
        step(batch)
    return partial(step, batch)


def _step_milliseconds(work: Workload, groups: Mapping[str, list[Step]]) -> dict[str, float]:
    """Return, for each group, the time in which all its members take one step, running at once."""
    steps = _steps_per_round(work)

    def repeat(step: Step) -> Iterator[None]:
        for _ in range(steps):
            step()
            yield

    def run_at_once(group: list[Step]) -> None:
        interleave([repeat(step) for step in group], len(group), work.device)

    times = time_in_turns({name: partial(run_at_once, group) for name, group in groups.items()}, ROUNDS)
    return {name: 1000 * median(seconds) / steps for name, seconds in times.items()}


def _validation_seconds(work: Workload) -> float:
    """Return the time of playing the real set's validation games, scaled up from one batch."""
    engine = new_engine(work.players(), RULES)
    batch = work.batch(engine.batch_size)
    samplers = iter([TimingSampler(Greedy(), work.script(batch.targets)) for _ in range(ROUNDS + 1)])
    times = time_in_turns({"play": lambda: engine.play(batch, next(samplers))}, ROUNDS)
    return median(times["play"]) * VALID_GAMES / engine.batch_size


def _steps_per_round(work: Workload) -> int:
    return max(1, 10 // work.shrink)


@click.command()
@click.argument("tests", nargs=-1)
@click.option("--device", default="cuda", hidden=True)
@click.option("--shrink", default=1, hidden=True)
@click.option("--part", hidden=True)
def main(tests: tuple[str, ...], device: str, shrink: int, part: str | None) -> None:
    """Measure the GPU, run the GPU tests among TESTS, and print one JSON object. Any failure exits with 1."""
    if part:  # this is a process that `PartRunner` has started
        try:
            pick_device(device)
        except GuessWhatError as error:
            raise click.ClickException(str(error)) from error
        click.echo(json.dumps(PARTS[part](Workload(device, shrink))))
        return

    if device != "cpu" and torch.cuda.device_count() == 0:
        raise click.ClickException(gpu_problem(0) or "torch sees no GPU")
    figures = measure_all(device, shrink, tests)
    click.echo(json.dumps(figures, indent=2))
    sys.exit(1 if figures["failures"] else 0)


if __name__ == "__main__":
    main()
