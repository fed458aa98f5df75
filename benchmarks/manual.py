"""Time each command and Python call of the manual, on a small project and on one ten times as large.

Run `python -m benchmarks.manual FOLDER`. It makes both projects there, with the preset `smoke`, and prints a
table. Each figure is a single wall time, so run it on a quiet machine.
"""

import os
import shutil
import subprocess
import sys
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import click
from PIL import Image
from ruamel.yaml import YAML
from tabulate import tabulate

import guesswhat
from guesswhat.agent.agent import Agent
from guesswhat.notebook import QuestionerView

Steps = Iterator[tuple[str, Callable[[], object]]]  # what is timed, and a function that does it

SCENES = {"small": 400, "large": 4000}
_QUESTIONS = ["Is it an animal?", "Is it on the left?", "Is it at the top?"]
_PLAYED = "data/evaluation/played/reinforce-0.test.jsonl.gz"


def commands() -> Steps:
    """Yield the commands, in an order in which each finds what it needs. They run in the working folder."""
    yield "guesswhat run, from nothing", partial(_run, "guesswhat run")
    _run("git add . && git commit --quiet --message=results")
    yield "guesswhat run, with nothing to do", partial(_run, "guesswhat run")
    yield "dvc repro, with nothing to do", partial(_run, "dvc repro")
    yield from _as_written(
        "guesswhat run --dry-run",
        "guesswhat run --status",
        "dvc exp run -S method=dynamic",
        "dvc exp run -S methods.dynamic.tau_max=2",
        "guesswhat experiments",
        "guesswhat sweep methods.dynamic.tau_max",
        "dvc metrics show",
        "dvc plots show",
    )
    _set("report", "labels", {"plus": "Ours"})
    yield "dvc repro, after a change of label", partial(_run, "dvc repro")
    yield "guesswhat play, until its page is served", _start_playing
    yield "guesswhat inspect", partial(_run, "guesswhat inspect data/acquired")
    yield "guesswhat convert", partial(_run, f"guesswhat convert {_PLAYED} converted.jsonl.gz")
    shutil.copytree("reports", "saved/reports")
    shutil.copy("params.yaml", "saved")
    yield "guesswhat summarize", partial(_run, "guesswhat summarize saved")
    yield from _as_written(
        "guesswhat clean", "guesswhat update", "guesswhat doctor", "guesswhat tune --dry-run"
    )


def python_calls() -> Steps:
    """Yield the calls of docs/using.md, for the project in the working folder."""
    yield "guesswhat.load_agent", partial(guesswhat.load_agent, "data/agent")
    yield "one game with that agent", partial(_play_one_game, guesswhat.load_agent("data/agent"))
    yield "guesswhat.load_results", partial(guesswhat.load_results, ".")
    yield "results.games", partial(guesswhat.load_results(".").games, "reinforce", 0)
    yield "guesswhat.score, with a function", partial(guesswhat.score, ".", ask=_ask, split="valid")
    yield "guesswhat.score, with the supervised agent", partial(guesswhat.score, ".", split="valid")
    yield "guesswhat.make_env", partial(guesswhat.make_env, ".", split="train")
    yield "100 games in that environment", partial(_play_100_games, guesswhat.make_env(".", split="train"))


def commands_that_change_the_settings() -> Steps:
    _set("tune", "seeds", [1001])
    _set("tune", "lr", [0.001, 0.003])
    _set("tune", "tau", [1.5])
    _set("tune", "entropy_bonus", [0.01])
    yield "guesswhat tune, with 2 trials for each method", partial(_run, "guesswhat tune")
    yield from _as_written("guesswhat preset --seeds 8")


def _as_written(*command_lines: str) -> Steps:
    for command_line in command_lines:
        yield command_line, partial(_run, command_line)


def _run(command_line: str) -> None:
    done = subprocess.run(command_line, shell=True, capture_output=True, text=True)
    if done.returncode != 0:
        raise click.ClickException(f"`{command_line}` failed:\n{done.stdout}{done.stderr}")


def _set(section: str, key: str, value: object) -> None:
    yaml = YAML()
    params = yaml.load(Path("params.yaml"))
    params[section][key] = value
    yaml.dump(params, Path("params.yaml"))


def _start_playing() -> None:
    with subprocess.Popen(["guesswhat", "play", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            address = server.stdout.readline().split()[2]  # from "Play at ADDRESS ..."
            urllib.request.urlopen(address).read()
        finally:
            server.terminate()


def _play_one_game(agent: Agent) -> None:
    objects = [("cat", (10, 20, 60, 50)), ("car", (120, 40, 70, 45))]
    game = agent.start(Image.new("RGB", (224, 224)), objects)
    while game.ask():
        game.listen("No")
    game.guess()


def _ask(games: list[QuestionerView]) -> list[str | None]:
    turns = [len(game.dialogue) for game in games]
    return [_QUESTIONS[turn] if turn < len(_QUESTIONS) else None for turn in turns]


def _play_100_games(environment: Any) -> None:
    for _ in range(100):
        environment.reset()
        for question in (*_QUESTIONS, ""):
            environment.step(question)


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Make two projects in FOLDER, and print how many seconds each step takes in each."""
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "benchmark", f"GIT_{role}_EMAIL": "benchmark@localhost"}
    # A program pays for its imports once, so they get a row of their own, and count in no other.
    import_everything = f"{sys.executable} -c 'import guesswhat.agent.environment, guesswhat.agent.scoring'"
    for module in ("guesswhat.agent.environment", "guesswhat.agent.scoring"):
        import_module(module)

    seconds: dict[str, list[float]] = defaultdict(list)
    for size, scenes in SCENES.items():
        project = (folder / size).absolute()
        seconds["guesswhat init"].append(
            _seconds(partial(_run, f"guesswhat init '{project}' --preset smoke"))
        )
        seconds["importing the package and torch"].append(_seconds(partial(_run, import_everything)))
        with chdir(project):
            _set("data", "scenes", scenes)
            for name, work in chain(commands(), python_calls(), commands_that_change_the_settings()):
                seconds[name].append(_seconds(work))
    headings = ["Seconds", *(f"{scenes:,} scenes" for scenes in SCENES.values())]
    rows = [[name, *times] for name, times in seconds.items()]
    click.echo(tabulate(rows, headings, tablefmt="github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
