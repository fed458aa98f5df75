"""`guesswhat update` renews dvc.yaml and the scripts, and keeps what the user has added."""

import pytest

from guesswhat.cli.graph import renewed_graph
from guesswhat.cli.scaffold import create_project
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.config.yamlfile import parse_yaml, read_yaml
from tests.support.imports import ROOT
from tests.support.project import Project

PROJECT_TEMPLATE = (ROOT / "dvc.yaml").read_text()
STAGE = """
  # Counts the rows.
  count:
    cmd: wc -l reports/runs.csv > count.txt  # with the heading
    deps: [reports/runs.csv]
    outs: *counted
"""
WITH_ADDITIONS = (
    "params: &counted [count.txt]\n\n"
    + PROJECT_TEMPLATE.replace("\n\nplots:\n", f"\n{STAGE}\nplots:\n").replace(
        "to these\n", "to these\n  - mine: 1\n"
    )
    + "  - Mine: {x: epoch, y: {mine.csv: loss}}\n"
    + "\n# For the registry.\nartifacts:\n  agent: {path: data/agent}\n"
)


def renewed(tmp_path, text):
    (tmp_path / "dvc.yaml").write_text(text)
    return renewed_graph(tmp_path / "dvc.yaml")


def test_the_users_stages_plots_variables_and_sections_are_carried_over_with_their_comments(tmp_path):
    outdated = WITH_ADDITIONS.replace("stages.prepare", "stages.prepare --old").replace(
        "  rl:\n", "  replicate:\n    cmd: python -m stages.replicate\n\n  rl:\n"
    )
    assert renewed(tmp_path, outdated) == (WITH_ADDITIONS, ["count"], ["prepare"])
    assert renewed(tmp_path, WITH_ADDITIONS) == (WITH_ADDITIONS, ["count"], [])
    assert renewed(tmp_path, PROJECT_TEMPLATE) == (PROJECT_TEMPLATE, [], [])


def test_a_users_stage_with_the_name_of_a_retired_one_is_kept(tmp_path):
    text = PROJECT_TEMPLATE.replace("  check:\n", "  replicate: {cmd: make copies}\n  check:\n")
    assert parse_yaml(renewed(tmp_path, text).text) == parse_yaml(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            PROJECT_TEMPLATE.replace("python -m stages.pages", "make pages"),
            "the package has a stage pages too",
        ),
        (
            PROJECT_TEMPLATE.replace("deps: [plugins,", "deps: &ours [plugins,").replace(
                "  inputs:\n", "  mine: {cmd: ls, deps: *ours}\n  inputs:\n"
            ),
            "cannot be carried over",
        ),
    ],
    ids=["a taken name", "an alias of the package's"],
)
def test_what_cannot_be_carried_over_is_refused(tmp_path, text, message):
    with pytest.raises(GuessWhatError, match=message):
        renewed(tmp_path, text)


@pytest.mark.slow
def test_update_replaces_scripts_that_no_longer_import_and_names_the_controls(tmp_path):
    create_project(tmp_path, "smoke")
    project = Project(tmp_path)
    for script in tmp_path.glob("stages/*.py"):
        script.write_text("import guesswhat.a_module_that_has_moved\n")
    project.set({"methods.twice": {"schedule": "parallel", "taus": [1.0, 1.0]}})
    project.commit()
    assert "methods.twice.control_for" in project.run("guesswhat", "update")
    assert load_params(tmp_path / "params.yaml").methods["twice"].control_for == "parallel"
    assert "rl@twice" in project.run("guesswhat", "run", "--dry-run")
    project.commit()
    project.run("guesswhat", "update")
    assert project.run("git", "status", "--porcelain") == ""


@pytest.mark.full
def test_a_stage_from_dvc_stage_add_survives_two_updates_and_runs(tmp_path):
    create_project(tmp_path, "smoke")
    project = Project(tmp_path)
    project.run("dvc", "stage", "add", "-n", "greet", "-d", "params.yaml", "-O", "hi.txt", "echo hi > hi.txt")
    assert "commit these first" in project.run("guesswhat", "update", fails=True)
    project.commit()
    before = read_yaml(tmp_path / "dvc.yaml")
    for _ in range(2):
        assert "Your own stages stay in dvc.yaml: greet" in project.run("guesswhat", "update")
    assert read_yaml(tmp_path / "dvc.yaml") == before
    assert project.stages_run_by("repro", "greet") == {"greet"}
