"""Random edits, kills and commands must end in the results of a run from scratch."""

import os
import random
import subprocess
from contextlib import suppress

import psutil
import pytest
import torch
from ruamel.yaml import YAML

from tests.support.project import Project, made_once

pytestmark = [pytest.mark.full, pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums vary")]

PLUGIN = """
import torch
from guesswhat.tempering import Schedule

class Noisy(Schedule):
    def tau(self, logits, play):
        return {} + torch.rand(len(logits))
"""
CHOICES = {"tau": [1.5, 1.0], "model": ["seq2seq", "lstm"], "plugin": [0.5, 2.0], "seeds": [[0], [1, 0], [1]]}
FIRST = {key: values[0] for key, values in CHOICES.items()}
METHODS = {"single": {"schedule": "single", "tau": 1.5}, "mine": {"schedule": "plugins.mine:Noisy"}}
TINY = {"methods": METHODS, "method": "mine", "data.scenes": 60, "rl.batch_size": 16}
TINY |= {f"{section}.epochs": 2 for section in ("oracle", "guesser", "qgen", "rl")}
COMMANDS = [("dvc", "repro", "evaluate"), ("guesswhat", "run", "evaluate")]


def write(project, state):
    """Save the files whole, as an editor does, and only those that change."""
    content = (yaml := YAML()).load(project.folder / "params.yaml")
    content["methods"]["single"]["tau"], content["qgen"]["model"] = state["tau"], state["model"]
    content["seeds"] = state["seeds"]
    yaml.dump(content, scratch := project.folder / "scratch")
    for name, text in {
        "params.yaml": scratch.read_text(),
        "plugins/mine.py": PLUGIN.format(state["plugin"]),
    }.items():
        if not (file := project.folder / name).exists() or file.read_text() != text:
            scratch.write_text(text)
            scratch.replace(file)


def from_scratch(tmp_path_factory, state):
    def make(folder):
        write(project := Project.create(folder, TINY), state | {"seeds": [0, 1]})
        project.run("guesswhat", "run", "evaluate")
        return project

    name = "-".join(str(CHOICES[key].index(state[key])) for key in ("tau", "model", "plugin"))
    return made_once(tmp_path_factory, f"scratch-{name}", make)


def assert_same(project, reference, seeds):
    def of_seeds(each):
        folders = [
            f"data/{own}/{seed}" for own in ("models", "runs/*", "evaluation/agents/*") for seed in seeds
        ]
        files = (file for folder in folders for file in each.folder.glob(f"{folder}/**/*.*"))
        return {file.relative_to(each.folder): file.read_bytes() for file in files}

    ours, theirs = of_seeds(project), of_seeds(reference)
    assert len(theirs) == 28 * len(seeds)
    assert [file for file in {**ours, **theirs} if ours.get(file) != theirs.get(file)] == []
    rows = [(method, seed) for method in ("supervised", *METHODS) for seed in seeds]
    scores = [
        reference.json(f"data/evaluation/agents/{method}/{seed}/score.json")["run"] for method, seed in rows
    ]
    assert project.json("data/evaluation/scores.json")["runs"] == scores


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEQUENCES", 2))))
def test_any_sequence_ends_as_a_run_from_scratch(tmp_path_factory, tmp_path, seed):
    rng, state = random.Random(seed), dict(FIRST)
    write(project := from_scratch(tmp_path_factory, state).copy(tmp_path / "project"), state)

    def edit(key):
        state[key] = rng.choice([value for value in CHOICES[key] if value != state[key]])
        write(project, state)
        print("set", key, state[key])

    for _ in range(2):
        edit(key := rng.choice(list(CHOICES)))
        command, events = (
            rng.choice(COMMANDS),
            rng.choice([["kill"], ["kill job"], ["edit"], ["edit", "edit"], ["edit", "kill"]]),
        )
        key = rng.choice([key, *CHOICES])  # a second edit of one key mostly undoes the first
        print(*command, events)
        with project.start(*command) as process:
            for event in events:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(rng.uniform(1, 12))
                if event == "edit":
                    edit(key)
                elif event == "kill job":
                    kill_youngest(process)
            if events[-1] != "kill":
                process.wait()
        print(process.printed())
    last = rng.choice(COMMANDS)
    # A kill can empty these files of DVC's, and only `guesswhat run` mends that.
    if not all((project.folder / name).stat().st_size for name in ("dvc.lock", ".dvc/tmp/rwlock")):
        last = COMMANDS[1]
    project.run(*last)
    assert_same(project, from_scratch(tmp_path_factory, state), state["seeds"])
    assert project.stale("--with-deps", "evaluate") == set()


def kill_youngest(process):
    with suppress(psutil.NoSuchProcess, ValueError):
        max(psutil.Process(process.pid).children(recursive=True), key=psutil.Process.create_time).kill()
