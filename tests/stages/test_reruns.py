"""Which stages and jobs run again after each kind of change, through real DVC on the smoke preset."""

import re
from pathlib import Path

import pytest
import torch

import guesswhat
from guesswhat.config.yamlfile import read_yaml
from tests.support.project import BEFORE_RL, METHODS, runs_of, stages_in

pytestmark = pytest.mark.slow


def test_a_second_repro_runs_nothing(project):
    assert project.stages_run_by("repro") == set()
    assert project.run("git", "status", "--porcelain") == ""


def test_params_as_an_editor_saves_them_and_running_python_make_nothing_stale(project):
    path = project.folder / "params.yaml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    project.run("python", "-m", "compileall", "-q", "guesswhat", "stages")
    assert project.stages_run_by("repro") == {"inputs"}
    assert project.stale() == set()


def test_what_python_and_editors_leave_in_a_folder_of_code_makes_nothing_stale(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    for name in (
        "__pycache__/other.pyc",
        ".rollout.py.swp",
        "rollout.py~",
        ".DS_Store",
        ".ipynb_checkpoints/a.py",
    ):
        file = Path("guesswhat/game", name)
        file.parent.mkdir(exist_ok=True)
        file.write_text("litter")
    assert project.stale() == set()


def test_comments_plumbing_the_reports_code_and_the_machines_settings_retrain_nothing(project):
    project.set({"device": "cpu", "workers": 0, "features.batch_size": 3})
    for name in ("report/tables", "config/errors", "storage/formats", "jobs/make"):
        project.append(f"guesswhat/{name}.py")
    for name in ("guesswhat/tempering", "guesswhat/config/settings", "stages/rl"):
        project.append(f"{name}.py", "# A comment.\n")
    assert project.jobs_run_by("repro") == set()
    assert {"rl@single", "pages"} < stages_in(project.log)
    # It wrote the same bytes, except in the paragraph on the methods, which now names the uncommitted edits.
    changed = project.run("git", "diff", "--name-only", "reports").split()
    assert changed == ["reports/index.html", "reports/methods.md", "reports/methods.tex"]
    new_lines = re.findall(r"^\+(?!\+).*", project.run("git", "diff", "reports"), re.M)
    assert ["that were not committed" in line for line in new_lines] == [True] * 3


def test_reordering_the_methods_reorders_the_report_and_trains_nothing(project):
    methods = read_yaml(project.folder / "params.yaml")["methods"]
    project.set({"methods": dict(reversed(methods.items()))})
    assert project.jobs_run_by("repro") == set()
    assert [run["method"] for run in project.runs()] == ["supervised", *reversed(METHODS)]


def test_changing_dynamics_temperature_retrains_dynamic_alone(project):
    project.set({"methods.dynamic.tau_max": 4.0})
    assert project.jobs_run_by("repro") == runs_of("dynamic")


def test_a_warm_experiment_on_the_method_retrains_nothing(project):
    [dynamic] = [run for run in project.runs() if run["method"] == "dynamic"]
    printed = project.run("dvc", "exp", "run", "-n", "tried", "-S", "method=dynamic")
    assert stages_in(printed) == {"check", "inputs", "agent", "report"}
    ending = printed.rpartition("Running stage")[2]
    assert re.search(rf"Dynamic-TPG +{float(dynamic['success']):.2f}", ending)
    assert "dynamic, seed 0" in ending
    metrics = project.json("reports/metrics.json")
    assert (metrics["method"], metrics["success"]) == ("dynamic", float(dynamic["success"]))
    assert project.json("data/agent/agent.json")["method"] == "dynamic"
    [row] = [
        line for line in project.run("dvc", "exp", "show", "--csv").splitlines() if line.startswith("tried")
    ]
    assert f",dynamic,{metrics['success']}," in row


@pytest.mark.full
def test_a_label_reaches_the_report_and_the_agent_and_retrains_nothing(project):
    assert project.jobs_run_by("exp", "run", "-S", "data.label=Shapes") == {"agent"}
    for name in ("reports/metrics.json", "data/agent/agent.json"):
        assert project.json(name)["data"].startswith("Shapes (")  # the source of the games follows


@pytest.mark.full
def test_rules_of_decoding_repeat_no_pretraining_and_reach_the_agent(project):
    changes = "-Sgame.decoding.no_repeats=true", "-Sgame.decoding.stop_at=0.5"
    assert project.jobs_run_by("exp", "run", *changes, "agent") == {"agent"} | runs_of("reinforce")
    card = guesswhat.load_agent(project.folder / "data/agent").card
    assert card["game"]["decoding"] == {"no_repeats": True, "stop_at": 0.5}
    with pytest.raises(guesswhat.GuessWhatError, match=r"differs in .*game\.decoding\.no_repeats"):
        guesswhat.load_results(project.folder)  # the report did not run
    assert "report did not run" in project.run("guesswhat", "sweep", "game.decoding.stop_at", fails=True)


def test_a_saved_model_scores_the_same_in_a_new_process(project):
    before = project.results()
    again = {"supervised@0", "score@dynamic-0", "score@plus-0"}
    assert project.finished_by("--force", *again) == again
    assert project.results() == before


@pytest.mark.full
def test_an_experiment_on_a_fresh_clone_gives_the_same_results(warm, tmp_path):
    project = warm.clone(tmp_path / "un clône à part")
    project.environment["PYTHONHASHSEED"] = "1"
    project.set({"workers": 0})
    ran = project.jobs_run_by("exp", "run", "-S", "method=dynamic", "agent")
    assert ran == BEFORE_RL | runs_of("dynamic") | {"agent"}
    project.run("dvc", "exp", "run", "-S", "method=dynamic")
    assert project.json("reports/metrics.json")["method"] == "dynamic"
    project.run("dvc", "exp", "run", "-S", "method=reinforce")
    if not torch.cuda.is_available():
        assert project.results() == warm.results()
