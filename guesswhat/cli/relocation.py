"""Migrate a project whose results have no origins, and lie where commit 5371756 put them.

A result is given an origin only if DVC's own records show that the present settings, inputs and code give it.
"""

import copy
import hashlib
import json
import shutil
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from guesswhat.config import paths
from guesswhat.config.migration import migrate
from guesswhat.config.yamlfile import read_yaml
from guesswhat.data.sources.source import Source
from guesswhat.jobs import dvc
from guesswhat.jobs.origins import Snapshot, with_outputs
from guesswhat.jobs.tasks import DOWNLOAD, FEATURES, MODELS, OTHER_ORACLE, PREPARE, Task
from guesswhat.storage.formats import sha256
from guesswhat.storage.layout import OLD_ACQUIRED, OLD_REPLICATES
from guesswhat.storage.origin import files_of, md5
from guesswhat.storage.timing import Timing

OLD_SOURCE = OLD_ACQUIRED / "source.json"
_SCRIPTS = "common", "launcher", "ablation.py", "belief.py", "doctor.py", "other_oracle.py", "replicate.py"
# What `_code` gives for each training stage of that commit. Their results are of version 1.
_CODE = {
    *("3b3dbf7c", "6721d77b", "7e749977"),  # download, prepare, features
    *("af8e551e", "d60a7493", "f74ed562", "a64bd2a9", "020c5c26", "eecb79dd"),  # the pretraining
    "5afc0a39",  # rl
}

_Record = dict[str, Any]  # one run of a stage, as dvc.lock lays it out


def remove_old_scripts() -> None:
    if Path("stages/launcher").is_dir():
        for path in (Path("stages", name) for name in _SCRIPTS):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def relocate(snapshot: Snapshot) -> None:
    if not OLD_SOURCE.exists() or paths.ACQUIRED.exists():
        return
    models, records = _old_models(snapshot), _records()
    timings = {task: task.timing for task in (DOWNLOAD, PREPARE, FEATURES, OTHER_ORACLE)}
    for task, folder in models.items():
        own = f"replicate-{task.seed}" if folder.is_relative_to(OLD_REPLICATES) else task.stage
        timings[task] = paths.TIMINGS / f"{own}.json"
    for name in snapshot.params.methods:
        for seed in snapshot.params.seeds:
            pointer = OLD_REPLICATES / str(seed) / "replicate.json"
            start = models.get(Task("qgen", seed=seed))
            if (
                start
                and pointer.exists()
                and json.loads(pointer.read_bytes())["models"] == start.parent.as_posix()
            ):
                timings[Task("rl", name, seed)] = Task("rl", name, seed).timing
    sound = [task for task, timing in timings.items() if _is_sound(timing, records, snapshot.content)]

    for run in paths.RUNS.glob("*/*/curve.json"):  # a run now holds its Oracle
        own_oracle = run.with_name("oracle.safetensors")
        if not own_oracle.exists() and (paths.MODELS / "oracle").is_dir():
            shutil.copyfile(paths.MODELS / "oracle" / own_oracle.name, own_oracle)
    for task, folder in models.items():
        task.outputs[0].parent.mkdir(exist_ok=True)
        folder.rename(task.outputs[0])
        if timings[task].exists():  # a replicate had one time for its four models, which goes to QGen
            timing = Timing.load(timings[task])
            is_part = folder.is_relative_to(OLD_REPLICATES) and task.stage != "qgen"
            replace(timing, seconds=0.0 if is_part else timing.seconds).save(task.timing)
    for task in models:
        timings[task].unlink(missing_ok=True)
    for leftover in (*OLD_REPLICATES.glob("*/replicate.json"), *paths.TIMINGS.glob("replicate-*.json")):
        leftover.unlink()
    _move_source()
    for task in sound:
        origin = replace(snapshot.origin(task), results_version=1)
        if not origin.plugins and (task not in models or _has_its_settings(task, task.outputs[0], snapshot)):
            with_outputs(origin, task).save(task.origin)


def _old_models(snapshot: Snapshot) -> dict[Task, Path]:
    """Return each model's folder. The one in data/models tells by its own seed which seed's it is."""
    found = {
        Task(each.name, seed=int(each.parent.name)): each
        for each in OLD_REPLICATES.glob("*/*")
        if each.name in MODELS
    }
    for folder in filter(Path.is_dir, (paths.MODELS / name for name in MODELS)):
        tasks = [Task(folder.name, seed=seed) for seed in (0, *snapshot.params.seeds)]
        found[next((task for task in tasks if _has_its_settings(task, folder, snapshot)), tasks[0])] = folder
    return {task: folder for task, folder in found.items() if not task.outputs[0].exists()}


def _has_its_settings(task: Task, folder: Path, snapshot: Snapshot) -> bool:
    from guesswhat.models.common.storage import read_settings  # torch takes seconds to import

    wanted, file = snapshot.params.pretraining(task.stage, task.seed), folder / f"{task.script}.safetensors"
    return file.exists() and type(wanted)(**read_settings(file)) == wanted


def _move_source() -> None:
    """data/raw is now the user's, so only what `download` wrote there is moved."""
    source = Source.load(OLD_ACQUIRED)
    paths.ACQUIRED.mkdir()
    if source.kind == "demo":
        if all(
            source.path(key).exists() and sha256(source.path(key)) == own["sha256"]
            for key, own in source.files.items()
        ):
            for file in filter(
                Path.exists, (OLD_ACQUIRED / name for name in ("instances.json", "images.zip"))
            ):
                file.rename(paths.ACQUIRED / file.name)
        source = replace(source, folder=paths.ACQUIRED.as_posix())
    source.save(paths.ACQUIRED)
    OLD_SOURCE.unlink()


def _records() -> list[_Record]:
    """A launcher that was killed left its last stages in DVC's run cache alone."""
    dvc.stale(["inputs"])  # mends a damaged dvc.lock
    cached = filter(Path.is_file, Path(dvc.call("cache", "dir").strip(), "runs").glob("*/*/*"))
    return [
        *(read_yaml(paths.LOCK)["stages"].values() if paths.LOCK.exists() else ()),
        *map(read_yaml, cached),
    ]


def _is_sound(timing: Path, records: list[_Record], params: dict[str, Any]) -> bool:
    """No two trainings have the same timing. If one is recorded under two settings, one of those is false."""
    mark = timing.as_posix(), _md5(timing)
    own = [
        each for each in records if mark in ((out["path"], out.get("md5")) for out in each.get("outs", []))
    ]
    return any(_code(each) in _CODE for each in own) and all(_is_current(each, params) for each in own)


def _code(record: _Record) -> str:
    code = sorted((dep["path"], dep["md5"]) for dep in record["deps"] if not dep["path"].startswith("data/"))
    return hashlib.sha256(repr(code).encode()).hexdigest()[:8]


def _is_current(record: _Record, params: dict[str, Any]) -> bool:
    then = json.loads(json.dumps(params))
    for key, value in record["params"][paths.PARAMS.name].items():
        *sections, name = key.split(".")
        section = reduce(lambda outer, part: outer.setdefault(part, {}), sections, then)
        section[name] = copy.deepcopy(value)
    migrate(then)
    files = [each for each in (*record["deps"], *record["outs"]) if each["path"].startswith("data/")]
    return then == params and all(
        _md5(Path(each["path"])) == each["md5"]
        for each in files
        if not each["path"].startswith("data/settings/")
    )


def _md5(path: Path) -> str:
    """DVC's hash of a file or a folder."""
    if not path.is_dir():
        return md5(path.read_bytes()) if path.exists() else ""
    listing = [{"md5": _md5(file), "relpath": file.relative_to(path).as_posix()} for file in files_of(path)]
    return md5(json.dumps(sorted(listing, key=lambda each: each["relpath"])).encode()) + ".dir"
