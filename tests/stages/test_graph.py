"""dvc.yaml and the code say the same thing."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from guesswhat.config import paths
from guesswhat.config.settings import GuesserSettings, LaunchSettings, QGenSettings
from guesswhat.config.yamlfile import read_yaml
from tests.support.imports import ROOT, direct_imports, source_files

STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]
# A folder may import its own layer and those below it.
LAYERS = [
    {"config", "tempering.py"},
    {"storage"},
    {"runtime", "presets"},
    {"data"},
    {"models"},
    {"selfplay"},
    {"training", "analysis"},
    {"evaluation", "report"},
    {"agent", "studies", "doctor"},
    {"play", "notebook"},
    {"cli"},
]


def code_deps(stage):
    deps = STAGES[stage]["deps"]
    return [dep for dep in deps if dep.startswith(("guesswhat/", "stages/")) and dep != "stages/watch"]


def stages_that_depend_on(file):
    assert (ROOT / file).is_file()
    return {stage for stage in STAGES if any(map(Path(file).is_relative_to, code_deps(stage)))}


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.slow
def test_a_stage_depends_on_every_module_that_it_imports_and_on_no_unused_folder(stage):
    imported = source_files(f"stages/{stage}.py")
    assert [file for file in imported if stage not in stages_that_depend_on(file)] == []
    unused = [dep for dep in code_deps(stage) if not any(Path(file).is_relative_to(dep) for file in imported)]
    assert unused == (
        ["guesswhat/presets/paper.yaml"] if stage == "report" else []
    )  # it is read, not imported


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("config/settings.py", set(STAGES)),
        ("report/tables.py", {"report"}),
        ("analysis/claims.py", {"report"}),
        ("training/rl/policy_gradient.py", {"rl"}),
        ("game/rollout.py", {"rl", "evaluate", "agent"}),
        ("models/qgen/seq2seq.py", {"qgen", "replicate", "rl", "evaluate", "agent"}),
        ("presets/mini.yaml", set()),
        ("play/server.py", set()),
    ],
)
def test_an_edit_makes_stale_just_the_stages_that_it_can_change(file, stages):
    assert stages_that_depend_on(f"guesswhat/{file}") == stages


def test_every_param_that_decides_a_result_is_listed_by_a_stage():
    listed = {key for stage in STAGES.values() for key in stage["params"] if isinstance(key, str)}
    unlisted = set()
    for name, value in read_yaml(ROOT / "params.yaml").items():
        if name not in listed:
            unlisted |= {f"{name}.{key}" for key in value} - listed if isinstance(value, dict) else {name}
    launch = {f"launch.{each.name}" for each in fields(LaunchSettings)}
    assert unlisted == {"device", "workers", "features.batch_size", *launch}


@pytest.mark.parametrize(
    ("stage", "section", "kind"),
    [
        ("qgen", "qgen", QGenSettings),
        ("guesser", "guesser", GuesserSettings),
        ("belief", "guesser", GuesserSettings),
    ],
)
def test_pretraining_lists_the_required_keys_and_watches_a_file_for_the_others(stage, section, kind):
    required = {f"{section}.{each.name}" for each in fields(kind) if not each.metadata.get("optional")}
    assert set(STAGES[stage]["params"]) == required
    assert f"{paths.SETTINGS}/{section}.json" in STAGES[stage]["deps"]


def test_a_replicate_depends_on_all_that_the_first_seeds_models_do():
    first = [STAGES[stage] for stage in ("oracle", "guesser", "belief", "qgen")]
    assert {key for stage in first for key in stage["params"]} == set(STAGES["replicate"]["params"])
    assert {dep for stage in first for dep in stage["deps"] if dep.startswith("data/")} < set(
        STAGES["replicate"]["deps"]
    )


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
        "stages.report, stages.launch, stages.replicate"
    )


@pytest.mark.slow
def test_the_plain_rollout_imports_nothing_of_the_fast_back_end():
    assert not [name for name in imported_by("guesswhat.game.rollout") if "selfplay.fast" in name]


@pytest.mark.slow
def test_training_and_features_need_only_what_a_bare_gpu_machine_has():
    loaded = imported_by(
        "guesswhat.training.rl.run, guesswhat.training.pretraining.qgen, "
        "guesswhat.data.images.extraction, guesswhat.data.images.backbones"
    )
    assert not loaded & {"dvc", "pydantic", "msgspec", "ruamel", "stages"}
