"""Time a step of PPO, with its four passes and its critic, against a step of REINFORCE.

Run `python -m benchmarks.ppo`. Both are timed at the paper's sizes, and with models an eighth as wide.
"""

from statistics import median

import click

from benchmarks.selfplay import ROUNDS, engine_step
from benchmarks.timing import median_ratio, time_in_turns
from benchmarks.workload import Workload
from guesswhat.config.settings import PAPER_METHODS, SingleSettings
from guesswhat.device import pick_device

PPO = SingleSettings(tau=1.0, learner="ppo", baseline="critic")


def measure(work: Workload) -> dict[str, float]:
    """Return the seconds of each step, and PPO's time over REINFORCE's."""
    steps = ROUNDS + 1  # with one to warm up
    contenders = {
        "reinforce": engine_step(work, PAPER_METHODS["reinforce"], steps),
        "ppo": engine_step(work, PPO, steps),
    }
    times = time_in_turns(contenders, ROUNDS)
    seconds = {name: median(each) for name, each in times.items()}
    return seconds | {"ratio": median_ratio(times["ppo"], times["reinforce"])}


@click.command()
def main() -> None:
    """Time PPO against REINFORCE on the CPU."""
    pick_device("cpu")  # this also sets the CPU up as training does
    for sizes, shrink in (("the paper's sizes", 1), ("an eighth of them", 8)):
        result = measure(Workload(shrink=shrink))
        click.echo(
            f"{sizes}: {result['ratio']:.2f}x ({result['ppo']:.3f} s against {result['reinforce']:.3f} s)"
        )


if __name__ == "__main__":
    main()
