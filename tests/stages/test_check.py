"""The stage `check` stops a mistake in params.yaml, and warns of a setting that has no effect."""

import re

import pytest

from tests.support.project import METHODS, Project, stages_in

pytestmark = pytest.mark.slow


def test_a_mistyped_method_stops_a_fresh_clone_at_the_check(tmp_path):
    output = Project.create(tmp_path).run("dvc", "exp", "run", "-S", "method=dynamc", fails=True)
    assert stages_in(output) == {"check"}
    assert re.search(r"method: 'dynamc'.*reinforce, single, parallel, dynamic", output)
    assert "Traceback" not in output


def test_check_names_a_key_that_every_entry_overrides(project):
    project.set({f"methods.{name}.rl": {"lr": 0.01} for name in METHODS[1:]})
    project.run("python", "-m", "stages.check")
    assert project.log == ""
    project.set({"methods.reinforce.rl": {"lr": 0.01, "epochs": 1}})
    project.run("python", "-m", "stages.check")
    assert re.findall(r"^params\.yaml: (\S+)", project.log, re.MULTILINE) == ["rl.lr"]
