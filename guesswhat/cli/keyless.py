"""Give keys to the finished training of release 0.1, so that an upgraded project trains nothing again.

A *job* is one piece of work, such as one RL run. Its *key* is a hash of the settings, code and inputs that
its result was made from, and the result's *origin* is the record of those parts. Since release 0.2, a result
is reused only if the *store* has it under the job's present key. Release 0.1 wrote origins, but had no keys.

`guesswhat update` calls `give_keys`. An old result gets a key only if its origin shows the present settings
and inputs, and if DVC's records show that release 0.1's unedited code made it. The key is computed for that
unedited code, so a user who has since edited the library does not get the old result under the new code.

An *objection* is the reason why a result cannot be kept. It is worded to complete "Not kept, because ...".
A *digest* is the hash of a result's files. `Survey`, from jobs/survey.py, tracks which jobs are done, and
computes a job's key once the jobs before it are.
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
from guesswhat.storage.keys.origin import Origin, differing_names
from guesswhat.storage.timing import timed

# What `_code_hash` gives for each training stage of release 0.1, at its commits 9965f44 and 1e65203.
_RELEASED_CODE = """
1fe8979d 2bf911b1 2c537a82 b0cd3658 92d764fd 41323439 12191cb7 2f5bf3b0 59665152 2f86bf72 6f9b3f60
97a12cb5 e706d59a afad8a79 13c2c501 e06ec315 c1610b6e 7945e5b7 938db73d 99bbbd22
""".split()  # noqa: SIM905

_DvcRecord = dict[str, Any]  # one run of a stage, as dvc.lock lays it out


def give_keys(params: Params) -> None:
    """Put every old result that is still valid into the store, and print which were kept and which were not.

    Scores and the exported agent are left out, since they take little time to make again.
    """
    survey = Survey(params, [job for job in all_jobs(params) if not job.is_scoring and job != AGENT])
    old_results = _OldResults(survey)
    # Judge all results before storing any. Storing a result can rewrite its files in the project, and a later
    # job that read those files would then seem to have changed inputs.
    objections = {job: old_results.objection(job) for job in survey.progress}
    kept = []
    lost = defaultdict(list)  # the jobs, by objection
    for job, objection in objections.items():  # each job comes after its inputs
        # A job that params.yaml does not need has no settings. It takes no time, but later jobs need it done.
        is_switched_off = not survey.progress[job].recipe.settings
        # These two jobs only download a network's weights. Doing that again is quick, and without them the
        # image features, which are slow to compute, could not be kept.
        is_worth_fetching = objection and job in (BACKBONE, DETECTOR) and paths.FEATURES.exists()
        if not survey.is_ready(job):  # one of its inputs was not kept
            objection = objection or "what it was made from is not"
        elif is_switched_off or is_worth_fetching:
            _make_now(job, survey)
            continue
        elif not objection:
            objection = _store(job, survey)
        if not objection:
            kept.append(job)
        elif job.output.exists() and not is_switched_off:
            lost[objection].append(job)

    _delete_old_records()
    if kept:
        click.echo(f"Kept {status.list_jobs(kept)}")
    for objection, jobs in lost.items():
        click.echo(f"Not kept, because {objection}: {status.list_jobs(jobs)}")


def _make_now(job: Job, survey: Survey) -> None:
    """Run a job and mark it as done, so that the keys of the jobs that read its result can be computed."""
    attempt = make(survey.params, [job])[job].attempt
    assert attempt
    survey.mark_done(job, replace(attempt.origin, output=digest(job.output)))


def _store(job: Job, survey: Survey) -> str | None:
    """Put an old result into the store, under the key that it has with the code that made it.

    Return an objection if the present code gives another key, since no run would then find the result.
    """
    present = survey.new_attempt(job).origin
    # A key stands for unedited code by a version number, which is raised whenever the job's results change.
    version = read_json(_old_origin_file(job), "origin")["results_version"]
    origin = replace(present, code={RESULTS_VERSION: version}, output=digest(job.output))
    if job == BACKBONE:
        # The store needs a file with the job's duration, and release 0.1 wrote none for this job. The old
        # origin lies inside the result and has to go anyway, so time its deletion to get such a file.
        with timed(_old_timing_file(job)):
            _old_origin_file(job).unlink()
    survey.store.add(origin, job.output, _old_timing_file(job), job.holds_origin)
    survey.mark_done(job, origin)
    workspace.place(job, survey.store.result(origin.key))  # link it back to the path that DVC tracks
    return None if origin.key == present.key else "the present code is not the code that made it"


def _delete_old_records() -> None:
    """Delete the files that only release 0.1 wrote."""
    for file in (*paths.TIMINGS.glob("*-*.json"), paths.TIMINGS / "evaluate.json"):
        file.unlink(missing_ok=True)
    shutil.rmtree(paths.RELEASE_0_1_MARKER)


def _old_origin_file(job: Job) -> Path:
    return job.output / ORIGIN if job == BACKBONE else job.origin_file(job.output)


def _old_timing_file(job: Job) -> Path:
    return paths.TIMINGS / f"{job.name.replace('@', '-')}.json"


class _OldResults:
    """Judges whether the present settings, files and released code would give each old result."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.params_content = read_yaml(paths.PARAMS)
        self.lock_records = list(read_yaml(paths.LOCK)["stages"].values()) if paths.LOCK.exists() else []
        # DVC records each run of a stage both in dvc.lock and in its run cache. In a clone of our repository,
        # `git pull` has overwritten dvc.lock, so only the run cache still knows the user's runs.
        run_cache = Path(dvc.call("cache", "dir").strip(), "runs")
        self.run_cache = {file: file.read_bytes() for file in run_cache.glob("*/*/*") if file.is_file()}

    def objection(self, job: Job) -> str | None:
        """Return why this job's old result cannot be kept, or None if it can."""
        origin_file = _old_origin_file(job)
        timing_file = _old_timing_file(job)
        old = read_json(origin_file, "origin") if origin_file.exists() else {}
        if "results_version" not in old or (job != BACKBONE and not timing_file.exists()):
            return "nothing shows that the present settings give it"

        now = self.survey.key_calculator.origin(job, self.survey.progress[job].recipe)
        changed = self._changed_settings(job, old)
        changed += _changed_results(old)
        changed += _changed_data(now)
        changed += _changed_plugins(old, now, made_at=origin_file.stat().st_mtime)
        if changed:
            return f"of a change in {', '.join(changed)}"
        if job == BACKBONE:  # it was only downloaded or copied, so its code does not matter
            return "its file must name the user's weights" if self.survey.params.features.weights else None
        if not any(_code_hash(record) in _RELEASED_CODE for record in self._dvc_records(timing_file)):
            return "nothing shows that the released code made it"
        return None

    def _changed_settings(self, job: Job, old: dict[str, Any]) -> list[str]:
        """Return the names of the settings whose values in params.yaml differ from the old origin's."""
        settings = {key: value_of(self.params_content, key) for key in old["settings"]}
        if "the detector in use" in settings:  # the one name in an old origin that is no key of params.yaml
            settings["the detector in use"] = self.survey.params.detector_in_use
        if job.kind == "prepare":
            for key in ("data.colours", "data.ordinals"):  # an old origin lists these only if they were on
                if value_of(self.params_content, key):
                    settings[key] = True
        return list(differing_names(old["settings"], settings))

    def _dvc_records(self, timing_file: Path) -> list[_DvcRecord]:
        """Return DVC's records of the run that wrote this timing file.

        A record lists the MD5 of each output. No two runs take exactly the same time, so the MD5 of the
        timing file identifies the run.
        """
        md5 = hashlib.md5(timing_file.read_bytes(), usedforsecurity=False).hexdigest()
        cached_records = [read_yaml(file) for file, text in self.run_cache.items() if md5.encode() in text]
        records = []
        for record in self.lock_records + cached_records:
            if any(output.get("md5") == md5 for output in record.get("outs", [])):
                records.append(record)
        return records


def _changed_results(old: dict[str, Any]) -> list[str]:
    """Return the job's inputs and outputs whose content is no longer what the old origin recorded."""
    old_digests = old["inputs"] | old["outputs"]
    return [path for path, old_digest in old_digests.items() if digest(Path(path)) != old_digest]


def _changed_data(now: Origin) -> list[str]:
    """Return which of the user's games, pictures and weights differ from release 0.1's hashes of them."""
    changed = []
    for name, present_hash in now.data.items():
        file = paths.INPUTS / f"{name.removeprefix('your ')}.json"  # "your games" -> games.json
        if not file.exists() or read_json(file, "fingerprint").get("sha256") != present_hash:
            changed.append(name)
    return changed


def _changed_plugins(old: dict[str, Any], now: Origin, made_at: float) -> list[str]:
    """Return the files of the user's plug-ins that have changed since the result was made."""
    changed = []
    for name in now.plugins:
        if name in old["plugins"]:
            is_same = file_hash(Path(name)) == old["plugins"][name]
        else:  # release 0.1 did not track such a file, so only its age can tell
            is_same = Path(name).stat().st_mtime <= made_at
        if not is_same:
            changed.append(name)
    return changed


def _code_hash(record: _DvcRecord) -> str:
    """Return a short hash of the code that a stage ran with: all its dependencies outside `data/`."""
    code = sorted((dep["path"], dep["md5"]) for dep in record["deps"] if not dep["path"].startswith("data/"))
    return hashlib.sha256(repr(code).encode()).hexdigest()[:8]
