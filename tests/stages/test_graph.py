"""dvc.yaml and the code say the same thing."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.config.settings import LaunchSettings, TuneSettings
from guesswhat.config.yamlfile import read_yaml
from guesswhat.report import files
from guesswhat.storage.keys.code import Sources
from guesswhat.storage.keys.job import all_jobs
from guesswhat.storage.keys.recipes import plan
from tests.support.imports import ROOT, direct_imports

STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]
# A folder may import its own layer and those below it.
LAYERS = [
    {"config", "storage", "device", "progress", "tempering", "versions", "registration"},
    {"data"},
    {"models"},
    {"game"},
    {"training", "evaluation"},
    {"extending", "notebook"},
    {"agent"},
    {"jobs", "report", "play"},
    {"cli"},
]


def is_within(path, listed):
    return any(Path(path).is_relative_to(each["path"]) for each in listed)


@pytest.mark.slow
def test_each_stage_depends_on_all_that_its_jobs_read_and_tracks_all_that_they_write(warm):
    params = load_params(warm.folder / paths.PARAMS)
    lock = read_yaml(warm.folder / paths.LOCK)["stages"]
    recipes = plan(params, all_jobs(params))
    without_jobs = {"check", "inputs", "models", "evaluate", "pages", "report"}
    assert {job.stage for job in recipes} == lock.keys() - without_jobs
    for job, recipe in recipes.items():
        stage = lock[job.stage]
        read = [each.output for each in recipe.inputs if each.stage != job.stage]
        read += [*Sources(warm.folder).files(job.script, []), paths.INPUTS / f"{job.stage}.json"]
        assert [path for path in read if not is_within(path, stage["deps"])] == [], job
        written = [job.tracked_output, job.origin_file(job.tracked_output), job.timing]
        assert [path for path in written if not is_within(path, stage["outs"])] == [], job
        assert all(map(paths.output_containing, written))


def test_every_stage_but_the_first_depends_on_the_whole_library():
    assert [name for name, stage in STAGES.items() if "guesswhat" not in stage["deps"]] == ["check"]


def test_every_section_that_decides_a_result_is_listed_by_a_stage():
    listed = {key for stage in STAGES.values() for key in stage.get("params", []) if isinstance(key, str)}
    listed |= {key.replace("${item.name}", "planner") for key in listed}
    unlisted = set()
    for name, value in read_yaml(ROOT / "params.yaml").items():
        if name not in listed:
            unlisted |= {f"{name}.{key}" for key in value} - listed if isinstance(value, dict) else {name}
    launch = {f"launch.{each.name}" for each in fields(LaunchSettings)}
    tune = {f"tune.{each.name}" for each in fields(TuneSettings)}
    assert unlisted == {"device", "workers", *launch, *tune}


def test_dvc_neither_deletes_nor_caches_the_pages_and_the_stage_deletes_them_all():
    outputs = {name: flags for output in STAGES["pages"]["outs"] for name, flags in output.items()}
    names = (*files.PAGES, paths.REPORT_ORIGIN.name, *paths.REPORT_FOLDERS)
    assert outputs == {f"reports/{name}": {"cache": False, "persist": True} for name in names}


def test_imports_run_one_way():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names}
    upward = []
    for file in (ROOT / "guesswhat").glob("*/**/*.py"):
        own = layer[file.relative_to(ROOT).parts[1]]
        for first, *rest in (name.split(".") for name in direct_imports(file)):
            if first in ("stages", "dvc") or (first == "guesswhat" and rest and layer.get(rest[0], 0) > own):
                upward.append((file.name, first, rest))
    assert upward == []


def imported_by(modules):
    code = f"import sys, {modules}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split())


@pytest.mark.slow
def test_light_stages_do_not_import_torch():
    assert "torch" not in imported_by(
        "guesswhat.cli, stages.check, stages.download, stages.prepare, stages.evaluate, "
        "stages.pages, stages.report, stages.launch, stages.rl, stages.score, stages.questioner, "
        "stages.qgen, stages.detect, stages.objects, stages.learn, stages.agent, stages.backbone"
    )


@pytest.mark.slow
def test_the_plain_rollout_imports_nothing_of_the_fast_back_end():
    assert not [name for name in imported_by("guesswhat.game.rollout") if "game.fast" in name]


@pytest.mark.slow
def test_training_and_features_need_only_what_a_bare_gpu_machine_has():
    loaded = imported_by(
        "guesswhat.training.trainer, guesswhat.training.pretrain_qgen, "
        "guesswhat.data.images.extraction, guesswhat.data.images.backbones"
    )
    assert not loaded & {"dvc", "pydantic", "msgspec", "gymnasium", "ruamel", "stages"}
