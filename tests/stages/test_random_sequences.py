"""Random edits, kills and commands must end in the results of a run from scratch."""

import os
import random
import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest
import torch
from ruamel.yaml import YAML

from tests.support.imports import ROOT
from tests.support.project import Project, made_once, set_params

pytestmark = [pytest.mark.full, pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums vary")]

PLUGIN = """
from pathlib import Path

import torch
from guesswhat.tempering import Schedule

class Noisy(Schedule):
    def tau(self, logits, play):
        return {} + float(Path("plugins/offset.txt").read_text()) + torch.rand(len(logits))
"""
LIBRARY = "guesswhat/training/policy_gradient.py"
CHOICES = {
    "tau": [1.5, 1.0],
    "model": ["seq2seq", "lstm"],
    "seeds": [[0], [1, 0], [1]],
    "plugin": [0.5, 2.0],
    "data file": [0.0, 0.5],
    "library": [".backward()", ".neg().backward()"],
}
SETTINGS = {"tau": "methods.single.tau", "model": "qgen.model", "seeds": "seeds"}
METHODS = {"single": {"schedule": "single", "tau": 1.5}, "mine": {"schedule": "plugins.mine:Noisy"}}
TINY = {"methods": METHODS, "method": "mine", "data.scenes": 60, "rl.batch_size": 16}
TINY |= {f"{section}.epochs": 2 for section in ("oracle", "guesser", "qgen", "rl")}
TINY |= {"tune": {"seeds": [7], "lr": [0.001, 0.01], "tau": [1.25], "entropy_bonus": [0.1]}}
COMMANDS = [("dvc", "repro", "evaluate"), ("guesswhat", "run", "evaluate")]
MAKE_ALL = """
from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.jobs.make import make
from guesswhat.storage.keys.job import AGENT, all_jobs
from stages.evaluate import gather_scores

params = load_params()
make(params, [job for job in all_jobs(params) if job != AGENT], in_this_process=True)
gather_scores(params).save(paths.EVALUATION)
"""


class Sequence:
    """A project, and the things that a user may do to it."""

    def __init__(self, project, rng):
        self.project = project
        self.rng = rng
        self.state = {key: values[0] for key, values in CHOICES.items()}
        self.count = 0

    def write(self, key):
        """Save one file whole, as an editor does."""
        value = self.state[key]
        scratch = self.project.folder.with_name("scratch")
        if key == "library":
            name = LIBRARY
            shipped = (ROOT / LIBRARY).read_text()
            assert ".backward()" in shipped
            scratch.write_text(shipped.replace(".backward()", value))
        elif key == "plugin":
            name = "plugins/mine.py"
            scratch.write_text(PLUGIN.format(value))
        elif key == "data file":
            name = "plugins/offset.txt"
            scratch.write_text(str(value))
        else:
            name = "params.yaml"
            shutil.copy(self.project.folder / name, scratch)
            set_params(scratch, {SETTINGS[key]: value})
        scratch.replace(self.project.folder / name)

    def edit(self, key=None):
        key = key or self.rng.choice(list(CHOICES))
        self.state[key] = self.rng.choice([value for value in CHOICES[key] if value != self.state[key]])
        self.write(key)
        print("set", key, self.state[key])
        return key

    def run(self, *command):
        """Run a command that must succeed."""
        # A kill can empty these files of DVC's, and only `guesswhat run` repairs that.
        files = (self.project.folder / name for name in ("dvc.lock", ".dvc/tmp/rwlock"))
        if any(file.exists() and not file.stat().st_size for file in files):
            self.project.run("guesswhat", "run", "check")
        print(*command)
        self.project.run(*command)

    def commit(self):
        self.project.run("git", "add", "--all")
        self.project.run("git", "commit", "--quiet", "--allow-empty", "--message", "test")

    def interrupted_run(self):
        key = self.edit()
        command = self.rng.choice(COMMANDS)
        events = self.rng.choice([["kill"], ["kill job"], ["edit"], ["edit", "edit"], ["edit", "kill"]])
        key = self.rng.choice([key, *CHOICES])  # a second edit of one key mostly undoes the first
        print(*command, events)
        with self.project.start(*command) as process:
            for event in events:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(self.rng.uniform(1, 15))
                if event == "edit":
                    self.edit(key)
                elif event == "kill job":
                    kill_youngest(process)
            if events[-1] != "kill":
                process.wait()
        print(process.printed())
        assert "Traceback" not in process.printed() or "kill job" in events

    def update(self):
        self.edit("library")
        if self.rng.random() < 0.5:
            self.commit()
        self.run("guesswhat", "update")

    def tune(self):
        self.run("guesswhat", "tune")

    def preset(self):
        """Apply the preset, which also removes any tuning, and then make the project tiny again."""
        self.run("guesswhat", "preset", "smoke")
        self.project.set({key: value for key, value in TINY.items() if key != "methods"})
        yaml = YAML()
        content = yaml.load(self.project.folder / "params.yaml")
        self.project.set({"methods": {name: content["methods"][name] for name in METHODS}})

    def collect_garbage(self):
        self.edit()
        self.run("dvc", "gc", "--force", self.rng.choice(["--workspace", "--all-experiments"]))
        self.run("guesswhat", "clean")

    def experiment(self):
        self.edit()
        self.commit()
        self.count += 1
        name = f"trial-{self.count}"
        options = "--name", name, "-S", f"rl.guesser_lr={self.rng.choice([0.001, 0.002])}", "evaluate"
        if self.rng.random() < 0.5:
            self.run("dvc", "exp", "run", "--temp", *options)
        else:
            self.run("dvc", "exp", "run", "--queue", *options)
            self.run("dvc", "exp", "run", "--run-all")
            self.run("dvc", "queue", "stop")
        if self.rng.random() < 0.5:
            self.run("dvc", "gc", "--force", "--all-commits", "--all-experiments")  # as the manual advises
            self.run("dvc", "exp", "apply", name)

    def push_and_pull(self):
        """Go on in a fresh clone, which must train nothing."""
        self.count += 1
        remote = self.project.folder.with_name("remote")
        self.run("dvc", "remote", "add", "--force", "--default", "shared", str(remote))
        self.run(*self.rng.choice(COMMANDS))
        self.commit()
        self.run("dvc", "push")
        self.project = self.project.clone(self.project.folder.with_name(f"clone-{self.count}"))
        self.run("dvc", "pull")
        self.project.append("guesswhat/jobs/make.py")  # so that every stage runs, and DVC deletes its outputs
        assert self.project.jobs_run_by("repro", "evaluate") == set()


def kill_youngest(process):
    with suppress(psutil.NoSuchProcess, ValueError):
        max(psutil.Process(process.pid).children(recursive=True), key=psutil.Process.create_time).kill()


def finished(folder):
    sequence = Sequence(Project.create(folder, TINY), rng=None)
    for key in ("plugin", "data file"):
        sequence.write(key)
    sequence.run("guesswhat", "run")
    return sequence.project


def from_scratch(project, folder):
    """Run the project's present files in a new folder, with no store, no cache and no dvc.lock."""
    reference = Project.create(folder)
    for name in ("params.yaml", "plugins/mine.py", "plugins/offset.txt", LIBRARY):
        (folder / name).write_bytes((project.folder / name).read_bytes())
    reference.run("python", "-c", MAKE_ALL)
    return reference


def results(project):
    folders = "models", "runs", "evaluation"
    files = [file for folder in folders for file in (project.folder / "data" / folder).rglob("*.*")]
    return {file.relative_to(project.folder): file.read_bytes() for file in files}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEQUENCES", 3))))
def test_any_sequence_ends_as_a_run_from_scratch(tmp_path_factory, tmp_path, seed):
    rng = random.Random(seed)
    sequence = Sequence(made_once(tmp_path_factory, "sequence", finished).copy(tmp_path / "project"), rng)
    others = ["update", "tune", "preset", "collect_garbage", "experiment", "push_and_pull"]
    # The first three sequences play each of the other steps once, and later ones pair them anew.
    steps = [
        "interrupted_run",
        "interrupted_run",
        others[2 * seed % 6],
        others[(2 * seed + 1 + seed // 3) % 6],
    ]
    for step in rng.sample(steps, len(steps)):
        print("---", step)
        getattr(sequence, step)()
    sequence.run(*rng.choice(COMMANDS))

    actual = results(sequence.project)
    expected = results(from_scratch(sequence.project, tmp_path / "reference"))
    assert len(expected) >= 38
    assert [file for file in {**actual, **expected} if actual.get(file) != expected.get(file)] == []
    assert sequence.project.stale("--with-deps", "evaluate") == set()
