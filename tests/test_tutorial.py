"""Follow docs/tutorial.md step by step, and compare what each command prints with what the page shows."""

import re

import pytest
from ruamel.yaml import YAML

from tests.support.imports import ROOT
from tests.support.project import Project

pytestmark = pytest.mark.full

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
_NUMBER = re.compile(r"-?\d+\.\d+")
_VERDICT = re.compile(r"better|worse|no clear difference")


def pattern_of(output):
    """Return the lines without what another processor may change: the decimal numbers, and the verdicts."""
    masked = _VERDICT.sub("VERDICT", _NUMBER.sub("NUMBER", output))
    return [" ".join(line.split()) for line in masked.splitlines() if line.strip()]


def add_to_params(path, text):
    """Add the keys of this YAML to a params.yaml, and keep the other keys of their sections."""
    yaml = YAML()
    params = yaml.load(path)
    for key, value in yaml.load(text).items():
        if isinstance(value, dict):
            params[key].update(value)
        else:
            params[key] = value
    yaml.dump(params, path)


def test_the_tutorial_gives_the_outputs_that_it_shows(tmp_path):
    (tmp_path / "clone").mkdir()
    project = Project(tmp_path / "clone")
    outputs_compared = 0
    for language, text in _BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if language == "sh":
            # The last line tells us where a `cd` has led.
            *_, folder = project.run("bash", "-ec", f"exec 2>&1\n{text}pwd").splitlines()
            printed = project.log
            project = Project(tmp_path / folder)
        elif language == "python":
            (project.folder / text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif language == "yaml":
            add_to_params(project.folder / "params.yaml", text)
        else:
            assert [line for line in pattern_of(text) if line not in pattern_of(printed)] == [], printed
            outputs_compared += 1
    assert outputs_compared == 4

    commit = project.run("git", "rev-parse", "--short=12", "HEAD").strip()
    assert f"git commit {commit}." in (project.folder / "reports/methods.md").read_text()
