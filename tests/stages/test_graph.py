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
from guesswhat.jobs.tasks import DETECT, EVALUATE, PAGES, REPORT, Task, all_tasks, needs
from guesswhat.report import files
from tests.support.imports import ROOT, direct_imports, source_files

STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]
# A folder may import its own layer and those below it.
LAYERS = [
    {"config", "tempering.py"},
    {"storage"},
    {"runtime", "presets"},
    {"data"},
    {"models"},
    {"game"},
    {"training", "analysis"},
    {"evaluation", "report", "planner"},
    {"agent", "studies", "jobs"},
    {"environment"},
    {"play", "notebook", "doctor"},
    {"cli"},
]
# These decide no number. What they import in turn does not count either.
PLUMBING = [
    *(f"guesswhat/{name}" for name in ("config", "storage", "runtime", "jobs", "data/provenance")),
    *(f"guesswhat/data/sources/{name}.py" for name in ("refetch", "source")),  # they find the files
    "guesswhat/analysis/entropy.py",  # it only words a warning
]


def code_deps(stage):
    deps = STAGES[stage]["deps"]
    return [dep for dep in deps if dep.startswith(("guesswhat/", "stages/")) and dep != "stages/watch"]


def stages_that_depend_on(file):
    assert (ROOT / file).is_file()
    return {stage for stage in STAGES if any(map(Path(file).is_relative_to, code_deps(stage)))}


@pytest.mark.parametrize("stage", [stage for stage in STAGES if stage not in ("check", "inputs")])
@pytest.mark.slow
def test_a_stage_depends_on_every_module_that_it_imports_but_plumbing_and_on_no_unused_folder(stage):
    script = f"stages/{Task(stage).script}.py"
    imported = source_files(script, PLUMBING)
    assert sorted(file for file in imported if stage not in stages_that_depend_on(file)) == []
    everything = source_files(script)
    assert [
        dep for dep in code_deps(stage) if not any(Path(each).is_relative_to(dep) for each in everything)
    ] == []


@pytest.mark.slow
def test_the_tasks_have_the_settings_and_inputs_that_dvc_recorded(warm):
    params, lock = load_params(warm.folder / paths.PARAMS), read_yaml(warm.folder / paths.LOCK)["stages"]
    assert {task.name for task in all_tasks(params)} == lock.keys() - {"check", "inputs"}
    for task in all_tasks(params):
        own, recorded = needs(task, params), lock[task.name]
        assert set(own.settings) == set(recorded["params"]["params.yaml"]), task
        inputs = [
            (other.outputs or [other.origin])[0] for other in own.upstream
        ]  # its origin covers any other
        inputs += [paths.PLUGINS / f"{name}.json" for name in own.plugins]
        inputs += [paths.INPUTS / f"{name}.json" for name in own.watched]
        inputs += [paths.PLUGINS / "detect.json"] * (task == DETECT)  # its origin names the detector in use
        deps = [dep["path"] for dep in recorded["deps"] if dep["path"].startswith("data/")]
        assert [path for path in inputs if not any(map(path.is_relative_to, deps))] == [], task
        if task not in (EVALUATE, PAGES, REPORT):  # they depend on whole folders
            assert [dep for dep in deps if not any(path.is_relative_to(dep) for path in inputs)] == [], task
        outputs = [Path(out["path"]) for out in recorded["outs"]]
        assert {*task.outputs} <= {*outputs}
        assert all(map(paths.output_around, (each for each in outputs if each.parent != paths.REPORTS)))


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("config/settings.py", set()),
        ("jobs/launcher.py", set()),
        ("report/tables.py", {"pages"}),
        ("analysis/claims.py", {"pages"}),
        ("training/rl/policy_gradient.py", {"rl"}),
        ("game/rollout.py", {"rl", "supervised", "score", "questioner", "agent"}),
        ("models/qgen/seq2seq.py", {"qgen", "rl", "supervised", "score", "questioner", "agent"}),
        ("training/pretraining/oracle.py", {"oracle", "other_oracle", "learn", "supervised", "score"}),
        ("presets/mini.yaml", {"pages"}),
        ("environment/envs.py", {"questioner"}),
        ("planner/learning.py", {"learn"}),
        ("planner/planning.py", {"learn", "questioner", "agent"}),
        ("play/server.py", set()),
    ],
)
def test_an_edit_makes_stale_just_the_stages_that_it_can_change(file, stages):
    assert stages_that_depend_on(f"guesswhat/{file}") == stages


def test_every_param_that_decides_a_result_is_listed_by_a_stage():
    listed = {key for stage in STAGES.values() for key in stage["params"] if isinstance(key, str)}
    listed |= {key.replace("${item.name}", "planner") for key in listed}
    unlisted = set()
    for name, value in read_yaml(ROOT / "params.yaml").items():
        if name not in listed:
            unlisted |= {f"{name}.{key}" for key in value} - listed if isinstance(value, dict) else {name}
    launch = {f"launch.{each.name}" for each in fields(LaunchSettings)}
    tune = {f"tune.{each.name}" for each in fields(TuneSettings)}
    assert unlisted == {"device", "workers", "features.batch_size", *launch, *tune}


def test_dvc_neither_deletes_nor_caches_the_pages_and_the_stage_deletes_them_all():
    outputs = {name: flags for output in STAGES["pages"]["outs"] for name, flags in output.items()}
    del outputs[PAGES.origin.as_posix()]
    names = (*files.PAGES, *paths.REPORT_FOLDERS)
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
        "stages.qgen, stages.detect, stages.objects, stages.learn"
    )


@pytest.mark.slow
def test_the_plain_rollout_imports_nothing_of_the_fast_back_end():
    assert not [name for name in imported_by("guesswhat.game.rollout") if "game.fast" in name]


@pytest.mark.slow
def test_training_and_features_need_only_what_a_bare_gpu_machine_has():
    loaded = imported_by(
        "guesswhat.training.rl.run, guesswhat.training.pretraining.qgen, "
        "guesswhat.data.images.extraction, guesswhat.data.images.backbones"
    )
    assert not loaded & {"dvc", "pydantic", "msgspec", "gymnasium", "ruamel", "stages"}
