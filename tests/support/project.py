"""A copy of the project in a git repository of its own, driven through real DVC."""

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

from guesswhat.config.presets import apply_preset
from guesswhat.storage.formats import sha256
from tests.support.imports import ROOT

METHODS = ["reinforce", "single", "parallel", "dynamic", "plus"]
MODELS = ["oracle", "guesser", "belief", "qgen"]
BEFORE_RL = {"download", "prepare", "features", "other_oracle", *(f"{model}@0" for model in MODELS)}
EDIT = "_is_edited = True\n"  # a comment would change no key
ONE_METHOD = {
    "methods": {
        "dynamic": {"schedule": "dynamic", "tau_min": 0.5, "tau_max": 1.5, "tfidf_min": 0, "tfidf_max": 8}
    },
    "method": "dynamic",
}


def set_params(path, changes):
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
    path.write_text(re.sub(rf"^  {name}:.*\n(    .*\n)+", "", path.read_text(), flags=re.MULTILINE))


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DVC_SITE_CACHE_DIR": str(self.folder / ".dvc/tmp/site"),
            "PYTHONHASHSEED": "0",
            **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
        }

    @classmethod
    def create(cls, folder, changes=None):
        self = cls(folder)
        folder.mkdir(exist_ok=True)
        for name in ("guesswhat", "stages", "plugins"):
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("params.yaml", "dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        apply_preset("smoke", folder / "params.yaml")
        self.set({"questioners": {}} | (changes or {}))  # the planner has tests of its own
        self.run("git", "init", "--quiet")
        self.commit()
        return self

    def copy(self, folder):
        """Return a copy with all the results, DVC's cache and git's history."""
        shutil.copytree(self.folder, folder, symlinks=True, ignore=shutil.ignore_patterns("site"))
        return Project(folder)

    def clone(self, folder):
        """Return a fresh clone: it has dvc.lock and the reports, but no data and no cache."""
        self.run("git", "clone", "--quiet", ".", str(folder))
        return Project(folder)

    def run(self, *command, fails=False):
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        self.log = done.stdout + done.stderr
        return self.log if fails else done.stdout

    @contextmanager
    def start(self, *command):
        """Run a command in the background. `printed()` returns all that it has printed so far."""
        with NamedTemporaryFile() as log:
            # A shell ignores Ctrl-C in what it starts with `&`, and children inherit that.
            heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
            options = {"stdout": log, "stderr": log, "start_new_session": True, "preexec_fn": heed}
            with subprocess.Popen(command, cwd=self.folder, env=self.environment, **options) as job:
                job.printed = Path(log.name).read_text
                try:
                    yield job
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(job.pid, signal.SIGKILL)
                    job.printed = partial(str, job.printed())

    def kill_at(self, text, *command):
        """Run a command, and SIGKILL it and its children once it has printed `text`."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(
            command, cwd=self.folder, env=self.environment, start_new_session=True, **pipes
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
        return sha256(self.folder / "data" / folder / f"{model}.safetensors")

    def stale(self, *targets):
        return set(json.loads(self.run("dvc", "status", "--json", *targets)))

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "test")

    def set(self, changes):
        set_params(self.folder / "params.yaml", changes)

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def runs(self):
        with (self.folder / "reports/runs.csv").open() as file:
            return list(csv.DictReader(file))


def stages_in(output):
    return set(re.findall(r"Running stage '(.+)':", output))


def jobs_in(output):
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
