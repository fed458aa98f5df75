"""An RL step at the sizes of the `mini` preset, with 2,700 words, against the first release's step."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.checkouts import RELEASE, ROOT, checkout
from benchmarks.timing import interleaved, ratio

# Runs in either tree, on one thread as the preset does. It takes a step for each line that it reads.
_STEPS = """
import sys
from dataclasses import replace
import torch
from benchmarks.selfplay import engine_step, pick_device
from benchmarks.workload import Workload

SIZES = {
    "OracleSettings": dict(word_size=32, hidden_size=64, object_size=32, mlp_size=128),
    "GuesserSettings": dict(word_size=32, hidden_size=64, object_size=32),
    "QGenSettings": dict(word_size=48, hidden_size=128),
}
pick_device("cpu")
torch.set_num_threads(1)
work = Workload()
work.sizes = work.sizes._replace(words=2700)
work.settings = replace(work.settings, batch_size=int(sys.argv[2]), optimizer="adam")
work._shrunk = lambda settings: replace(settings, **SIZES[type(settings).__name__])
step = engine_step(work, "reinforce", int(sys.argv[1]))
for _ in sys.stdin:
    step()
    print(flush=True)
"""


def against_release(rounds: int = 21, games: int = 128) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:

        def stepper(tree: Path) -> Callable[[], None]:
            command = [sys.executable, "-c", _STEPS, str(rounds + 2), str(games)]
            pipe = subprocess.PIPE
            child = stack.enter_context(
                subprocess.Popen(command, cwd=tree, stdin=pipe, stdout=pipe, bufsize=0)
            )

            def step() -> None:
                assert child.stdin
                assert child.stdout
                child.stdin.write(b"\n")
                if not child.stdout.readline():
                    raise RuntimeError(f"the step failed in {tree}")

            return step

        steps = {"now": stepper(ROOT), "then": stepper(checkout(Path(scratch, "release"), RELEASE))}
        times = interleaved(steps, rounds, warm_up=2)
    return {"ratio": ratio(times["now"], times["then"])} | {name: median(own) for name, own in times.items()}
