"""dvc.yaml and the code say the same thing."""

import subprocess
import sys

import pytest

from guesswhat.yamlfile import read_yaml
from tests.imports import PLUMBING, ROOT, source_files

STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_depends_on_just_the_source_files_that_it_imports(stage):
    listed = {dep for dep in STAGES[stage]["deps"] if dep.endswith(".py") and "__init__" not in dep}
    assert listed == source_files(f"stages/{stage}.py", set() if stage == "check" else PLUMBING)


def test_every_param_that_decides_a_result_is_listed_by_a_stage():
    listed = {key for stage in STAGES.values() for key in stage["params"] if isinstance(key, str)}
    unlisted = set()
    for name, value in read_yaml(ROOT / "params.yaml").items():
        if name not in listed:
            unlisted |= {f"{name}.{key}" for key in value} - listed if isinstance(value, dict) else {name}
    assert unlisted == {"device", "workers", "features.batch_size"}


def imported_by(modules):
    code = f"import sys, {modules}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split())


def test_light_stages_do_not_import_torch():
    assert "torch" not in imported_by(
        "guesswhat.cli, stages.check, stages.download, stages.prepare, stages.report"
    )


@pytest.mark.slow
def test_training_and_features_need_only_what_a_bare_gpu_machine_has():
    loaded = imported_by(
        "guesswhat.training.rl, guesswhat.training.qgen, guesswhat.data.extraction, guesswhat.data.backbones"
    )
    assert not loaded & {"dvc", "pydantic", "msgspec", "ruamel", "stages"}
