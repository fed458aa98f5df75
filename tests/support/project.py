"""A copy of the project in a git repository of its own, which tests drive through real commands.

A *stage* is what DVC runs, and a *job* is one piece of work inside a stage, such as `rl@dynamic-0`. A stage
may run without running any job, so `Project` can report either.
"""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

from filelock import FileLock
from ruamel.yaml import YAML

import guesswhat
from guesswhat.config.presets import apply_preset
from guesswhat.storage.formats import sha256
from tests.support.imports import ROOT

METHODS = ["reinforce", "single", "parallel", "dynamic", "plus"]
MODELS = ["oracle", "guesser", "belief", "qgen"]
# The jobs that do any work before RL, with one seed.
BEFORE_RL = {"download", "prepare", "features", "other_oracle", *(f"{model}@0" for model in MODELS)}
EDIT = "_is_edited = True\n"  # an edit that changes no result, but that counts, as a comment would not
ONE_METHOD = {
    "methods": {
        "dynamic": {"schedule": "dynamic", "tau_min": 0.5, "tau_max": 1.5, "tfidf_min": 0, "tfidf_max": 8}
    },
    "method": "dynamic",
}


def set_params(path, changes):
    """Set values in a params.yaml, by dotted keys such as "rl.lr"."""
    yaml = YAML()
    content = yaml.load(path)
    for key, value in changes.items():
        *parents, name = key.split(".")
        section = content
        for parent in parents:
            section = section[parent]
        section[name] = value
    yaml.dump(content, path)


def drop_entry(path, name):
    """Delete an entry of `methods` from a params.yaml."""
    path.write_text(re.sub(rf"^  {name}:.*\n(    .*\n)+", "", path.read_text(), flags=re.MULTILINE))


class Project:
    """A project's folder, and the commands that a user runs in it. `log` holds the last command's output."""

    def __init__(self, folder):
        self.folder = folder
        self.log = ""
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DVC_SITE_CACHE_DIR": str(self.folder / ".dvc/tmp/site"),
            "PYTHONHASHSEED": "0",
            "GIT_AUTHOR_NAME": "test",
            "GIT_AUTHOR_EMAIL": "test@example.invalid",
            "GIT_COMMITTER_NAME": "test",
            "GIT_COMMITTER_EMAIL": "test@example.invalid",
        }

    @classmethod
    def create(cls, folder, changes=None):
        """Return a committed project with the smoke preset and these changes. Nothing has run in it."""
        project = cls(folder)
        folder.mkdir(exist_ok=True)
        for name in ("guesswhat", "stages", "plugins"):
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("params.yaml", "dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        apply_preset("smoke", folder / "params.yaml")
        project.set({"questioners": {}} | (changes or {}))  # the planner has tests of its own
        project.run("git", "init", "--quiet")
        project.commit()
        return project

    def copy(self, folder):
        """Return a copy with all the results, DVC's cache and git's history."""
        shutil.copytree(self.folder, folder, symlinks=True, ignore=shutil.ignore_patterns("site"))
        return Project(folder)

    def clone(self, folder):
        """Return a fresh clone: it has dvc.lock and the reports, but no data and no cache."""
        self.run("git", "clone", "--quiet", ".", str(folder))
        return Project(folder)

    def run(self, *command, fails=False):
        """Run a command that must succeed, and return its stdout. With `fails`, it must fail: return all."""
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        self.log = done.stdout + done.stderr
        return self.log if fails else done.stdout

    @contextmanager
    def start(self, *command):
        """Run a command in the background. `printed()` returns all that it has printed so far."""
        with NamedTemporaryFile() as log:
            # A shell ignores Ctrl-C in what it starts with `&`, and children inherit that.
            obey_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
            with subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=obey_ctrl_c,
            ) as job:
                job.printed = Path(log.name).read_text
                try:
                    yield job
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(job.pid, signal.SIGKILL)
                    final_output = job.printed()  # the file is about to be deleted
                    job.printed = lambda: final_output

    def kill_at(self, text, *command):
        """Run a command, and SIGKILL it and its children once it has printed `text`."""
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as job:
            printed = []
            for line in job.stdout:
                printed.append(line)
                if text in line:
                    os.killpg(job.pid, signal.SIGKILL)
                    return "".join(printed)
        raise AssertionError(f"{text!r} was never printed:\n{''.join(printed)}")

    def results(self):
        """Return the hash of every output but those that hold timings."""
        folders = ("data/games", "data/models", "data/runs", "data/evaluation", "data/agent", "reports")
        files = [file for folder in folders for file in (self.folder / folder).rglob("*") if file.is_file()]
        timed = ("index.html", "about.md", "claims.md", "claims.tex", "claims.csv")
        return {file.relative_to(self.folder): sha256(file) for file in files if file.name not in timed}

    def stages_run_by(self, *arguments):
        """Call DVC, and return the stages that it ran."""
        return stages_in(self.run("dvc", *arguments))

    def jobs_run_by(self, *arguments):
        """Call DVC, and return the jobs that really ran."""
        self.run("dvc", *arguments)
        return jobs_in(self.log)

    def finished_by(self, *arguments):
        """Call `guesswhat run`, and return the jobs that really ran."""
        self.run("guesswhat", "run", *arguments)
        return jobs_in(self.log)

    def append(self, name, text=EDIT):
        with (self.folder / name).open("a") as file:
            file.write(text)

    def replace(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def weights(self, folder, model="qgen"):
        """Return the hash of a model's weights, in a folder under data/."""
        return sha256(self.folder / "data" / folder / f"{model}.safetensors")

    def stale(self, *targets):
        """Return the stages that DVC would run."""
        return set(json.loads(self.run("dvc", "status", "--json", *targets)))

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "test")

    def set(self, changes):
        set_params(self.folder / "params.yaml", changes)

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def csv(self, name):
        """Return the rows of a CSV file, each as a dict of strings."""
        with (self.folder / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def runs(self):
        return self.csv("reports/runs.csv")

    def exported_success(self):
        """Play the test games with the exported agent, and return its success in percent."""
        agent = guesswhat.load_agent(str(self.folder / "data/agent"))
        return guesswhat.score(self.folder, ask=agent).success


def stages_in(output):
    """Return the stages that DVC's output says it has run."""
    return set(re.findall(r"Running stage '(.+)':", output))


def jobs_in(output):
    """Return the jobs that a command's output says it has finished."""
    return set(re.findall(r"^Finished (\S+)$", output, re.M))


def runs_of(*methods, seed=0):
    """Return the jobs that train and score these methods."""
    return {f"{kind}@{method}-{seed}" for kind in ("rl", "score") for method in methods}


def made_once(tmp_path_factory, name, make):
    """Return the project that `make` finishes. pytest's workers share it, so change only copies."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(folder.with_suffix(".lock")):
        if not folder.with_suffix(".done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder).commit()
            folder.with_suffix(".done").touch()
    return Project(folder)
