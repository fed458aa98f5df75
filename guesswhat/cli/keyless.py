"""Give keys to the finished training of release 0.1, so that an upgraded project trains nothing again.

A result gets a key only if its old record shows the present settings and inputs, and if DVC's records show
that the released code made it. The key names that code, whatever code the project has now.
"""

import hashlib
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.yamlfile import read_yaml, value_of
from guesswhat.jobs import dvc, status
from guesswhat.jobs.make import make
from guesswhat.jobs.survey import Survey
from guesswhat.storage.formats import read_json
from guesswhat.storage.hashing import ORIGIN, digest, file_hash
from guesswhat.storage.keys import workspace
from guesswhat.storage.keys.code import RESULTS_VERSION
from guesswhat.storage.keys.job import AGENT, BACKBONE, DETECTOR, Job, all_jobs
from guesswhat.storage.keys.origin import differing
from guesswhat.storage.timing import timed

# What `_code_hash` gives for each training stage, at the commits 9965f44 and 1e65203.
_RELEASED_CODE = """
1fe8979d 2bf911b1 2c537a82 b0cd3658 92d764fd 41323439 12191cb7 2f5bf3b0 59665152 2f86bf72 6f9b3f60
97a12cb5 e706d59a afad8a79 13c2c501 e06ec315 c1610b6e 7945e5b7 938db73d 99bbbd22
""".split()  # noqa: SIM905

_Record = dict[str, Any]  # one run of a stage, as dvc.lock lays it out


def give_keys(params: Params) -> None:
    survey = Survey(params, [job for job in all_jobs(params) if not job.is_scoring and job != AGENT])
    old_results = _OldResults(survey)
    # All are judged first, since placing a result can change a file that another's old record names.
    objections = {job: old_results.objection(job) for job in survey.progress}
    kept = []
    lost = defaultdict(list)
    for job, objection in objections.items():
        is_switched_off = not survey.progress[job].recipe.settings
        if not survey.is_ready(job):
            objection = objection or "what it was made from is not"
        elif is_switched_off or (objection and job in (BACKBONE, DETECTOR) and paths.FEATURES.exists()):
            made = make(params, [job])[job].attempt
            assert made
            survey.mark_done(job, replace(made.origin, output=digest(job.output)))
            continue
        elif not objection:
            objection = _store(job, survey)
        if not objection:
            kept.append(job)
        elif job.output.exists() and not is_switched_off:
            lost[objection].append(job)
    for file in (*paths.TIMINGS.glob("*-*.json"), paths.TIMINGS / "evaluate.json"):
        file.unlink(missing_ok=True)
    shutil.rmtree(paths.OF_RELEASE_0_1)
    if kept:
        click.echo(f"Kept {status.grouped(kept)}")
    for objection, jobs in lost.items():
        click.echo(f"Not kept, because {objection}: {status.grouped(jobs)}")


def _store(job: Job, survey: Survey) -> str | None:
    """Put an old result into the store. Return an objection if its key is not the job's present key."""
    present = survey.new_attempt(job).origin
    version = read_json(_old_origin(job), "origin")["results_version"]
    origin = replace(present, code={RESULTS_VERSION: version}, output=digest(job.output))
    if job == BACKBONE:  # its time was not recorded
        with timed(_old_timing(job)):
            _old_origin(job).unlink()
    survey.store.add(origin, job.output, _old_timing(job), job.holds_origin)
    survey.mark_done(job, origin)
    workspace.place(job, survey.store.result(origin.key))
    return None if origin.key == present.key else "the present code is not the code that made it"


def _old_origin(job: Job) -> Path:
    return job.output / ORIGIN if job == BACKBONE else job.origin_of(job.output)


def _old_timing(job: Job) -> Path:
    return paths.TIMINGS / f"{job.name.replace('@', '-')}.json"


class _OldResults:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.content = read_yaml(paths.PARAMS)
        self.locked = list(read_yaml(paths.LOCK)["stages"].values()) if paths.LOCK.exists() else []
        # In a checkout, git has already replaced dvc.lock. DVC's run cache still has each stage's record.
        run_cache = Path(dvc.call("cache", "dir").strip(), "runs")
        self.cached = {file: file.read_bytes() for file in run_cache.glob("*/*/*") if file.is_file()}

    def objection(self, job: Job) -> str | None:
        """Return why this job's old result cannot be kept, or None if it can."""
        old = read_json(_old_origin(job), "origin") if _old_origin(job).exists() else {}
        if "results_version" not in old or (job != BACKBONE and not _old_timing(job).exists()):
            return "nothing shows that the present settings give it"
        if changed := self._changes(job, old):
            return f"of a change in {', '.join(changed)}"
        if job == BACKBONE:
            return "its file must name the user's weights" if self.survey.params.features.weights else None
        if not any(_code_hash(record) in _RELEASED_CODE for record in self._records_of(_old_timing(job))):
            return "nothing shows that the released code made it"
        return None

    def _changes(self, job: Job, old: dict[str, Any]) -> list[str]:
        settings = {key: value_of(self.content, key) for key in old["settings"]}
        # The old record left out a key that was switched off, and named the detector in its own way.
        if "the detector in use" in settings:
            settings["the detector in use"] = self.survey.params.detector_in_use
        if job.kind == "prepare":
            settings |= {
                key: True for key in ("data.colours", "data.ordinals") if value_of(self.content, key)
            }
        changed = list(differing(old["settings"], settings))
        changed += [
            path for path, then in (old["inputs"] | old["outputs"]).items() if digest(Path(path)) != then
        ]

        recipe = self.survey.progress[job].recipe
        now = self.survey.keys.origin(job, recipe)
        for name, found in now.data.items():
            file = paths.INPUTS / f"{name.removeprefix('your ')}.json"
            if not file.exists() or read_json(file, "fingerprint").get("sha256") != found:
                changed.append(name)
        made_at = _old_origin(job).stat().st_mtime
        for name in now.plugins:
            if name in old["plugins"]:
                is_same = file_hash(Path(name)) == old["plugins"][name]
            else:  # release 0.1 did not track such a file, so only its age can tell
                is_same = Path(name).stat().st_mtime <= made_at
            if not is_same:
                changed.append(name)
        return changed

    def _records_of(self, timing: Path) -> list[_Record]:
        """Return DVC's records of the very run that wrote this file. No two runs have the same timing."""
        md5 = hashlib.md5(timing.read_bytes(), usedforsecurity=False).hexdigest()
        cached = [read_yaml(file) for file, text in self.cached.items() if md5.encode() in text]
        records = [*self.locked, *cached]
        return [record for record in records if md5 in (out.get("md5") for out in record.get("outs", []))]


def _code_hash(record: _Record) -> str:
    code = sorted((dep["path"], dep["md5"]) for dep in record["deps"] if not dep["path"].startswith("data/"))
    return hashlib.sha256(repr(code).encode()).hexdigest()[:8]
