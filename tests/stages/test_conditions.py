"""Interruptions, changing data, queues and remotes, through real DVC."""

import json
import re
import shutil

import pytest
import torch

from guesswhat.data.synthetic.scenes import generate_scenes
from tests.support.exports import annotations, write
from tests.support.imports import ROOT
from tests.support.project import MODELS, ONE_METHOD, Project, runs_of

pytestmark = pytest.mark.slow


def test_a_killed_run_goes_on_to_the_same_bytes_but_not_with_another_rate(project):
    before = project.results()
    params = (project.folder / "params.yaml").read_text()
    project.kill_at("epoch 1 of 3", "guesswhat", "run", "--force", "rl@dynamic-0")
    project.set({"rl.lr": 1e-6})
    assert "going on" not in project.kill_at("epoch 1 of 3", "python", "-m", "stages.rl", "dynamic")
    (project.folder / "params.yaml").write_text(params)
    project.run("python", "-m", "stages.rl", "dynamic")
    assert "rl@dynamic-0: going on after epoch" in project.log
    if not torch.cuda.is_available():
        assert project.results() == before
    assert len(list(project.folder.glob("data/store/work/*"))) == 1  # that of the other learning rate


@pytest.mark.full
def test_a_pipeline_that_is_killed_in_every_stage_ends_with_the_same_bytes(warm, tmp_path):
    project = warm.clone(tmp_path / "clone")
    moments = [
        "stages.download",
        "train: 1120 games",
        "oracle@0, epoch 2:",
        "guesser@0, epoch 3:",
        "qgen@0, epoch 2:",
        "qgen@0, epoch 8:",
        "Scored single-0",
        "rl@parallel-0, epoch 2",
        "rl@dynamic-0, epoch 1",
        "rl@plus-0, epoch 3",
        "stages.pages",
    ]
    log = "".join(project.kill_at(moment, "dvc", "repro") for moment in moments)
    project.run("dvc", "repro")
    for name in ("oracle@0", "guesser@0", "qgen@0", "rl@parallel-0", "rl@dynamic-0"):
        assert f"{name}: going on after epoch" in log
    assert log.count("Scored reinforce-0") == 1
    if not torch.cuda.is_available():
        assert project.results() == warm.results()
    assert list((project.folder / "data/store/work").iterdir()) == []


def test_params_as_an_editor_saves_them_and_running_python_make_nothing_stale(project):
    path = project.folder / "params.yaml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    project.run("python", "-m", "compileall", "-q", "guesswhat", "stages")
    assert project.stages_run_by("repro") == {"inputs"}
    assert json.loads(project.run("dvc", "status", "--json")) == {}


def test_a_saved_model_scores_the_same_in_a_new_process(project):
    before = project.results()
    again = {"supervised@0", "score@dynamic-0", "score@plus-0"}
    assert project.finished_by("--force", *again) == again
    assert "Scored dynamic-0" in project.log
    assert project.results() == before


def test_a_change_under_the_same_data_path_is_noticed(tmp_path):
    generate_scenes(tmp_path / "mine", 30, seed=0)
    (tmp_path / "project").mkdir()
    changes = {"data.source": "coco", "data.path": "../mine", "features.backbone": "resnet18.a1_in1k"}
    project = Project.create(tmp_path / "project", changes)
    project.run("dvc", "repro", "prepare")
    project.commit()
    assert project.stages_run_by("repro", "prepare") == {"check", "inputs"}
    assert project.run("git", "status", "--porcelain") == ""
    cached = {file.read_bytes() for file in (project.folder / ".dvc/cache").rglob("*") if file.is_file()}
    assert (tmp_path / "mine/images.zip").read_bytes() not in cached

    generate_scenes(tmp_path / "mine", 60, seed=1)
    assert project.stages_run_by("repro", "prepare") == {"check", "inputs", "download", "prepare"}
    assert project.json("data/games/summary.json")["splits"]["train"]["pictures"] == 42

    (tmp_path / "mine/images.zip").unlink()
    assert "60 pictures are missing" in project.run("dvc", "repro", "prepare", fails=True)
    assert (project.folder / "data/faults.txt").read_text().count(": missing") == 60


def test_the_documented_form_takes_any_path_and_a_blind_project_notices_a_new_copy(tmp_path):
    name = "My Export (1)/données"
    pictures = {f"images/{n}.png": n for n in range(9)}
    folder = write(tmp_path / name, {"result.json": annotations(list(pictures))} | pictures)
    (tmp_path / "project").mkdir()
    project = Project.create(tmp_path / "project")
    [command] = re.findall(r"dvc exp run -S data.source=coco .*", (ROOT / "docs/data.md").read_text())
    project.run("sh", "-c", command.replace("My Export (1)", f"{name}/result.json") + " prepare")
    assert project.json("data/games/summary.json")["copies"]["pictures"] == 0
    write(folder, {"images/1.png": 0})
    project.run("dvc", "repro", "prepare")
    assert project.json("data/games/summary.json")["copies"]["pictures"] == 1


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A finished project on a folder of the user's, which git ignores and the params name relatively."""
    changes = {"data.source": "coco", "data.path": "data/mine", "features.backbone": "resnet18.a1_in1k"}
    project = Project.create(tmp_path_factory.mktemp("own"), ONE_METHOD | changes)
    generate_scenes(project.folder / "data/mine", 60, seed=0)
    project.run("dvc", "repro")
    project.commit()
    return project


def experiments(project):
    [baseline] = [
        row for row in json.loads(project.run("dvc", "exp", "show", "--json")) if row["experiments"]
    ]
    return {row["name"]: row["revs"][0]["data"] for row in baseline["experiments"]}


@pytest.mark.full
@pytest.mark.xdist_group("own")
def test_an_experiment_in_a_copy_finds_the_users_data_and_retrains_no_more_than_it_must(own):
    ran = own.jobs_run_by("exp", "run", "--temp", "-n", "slow", "-S", "rl.lr=1e-6")
    assert ran == {"agent"} | runs_of("dynamic")
    assert own.jobs_run_by("exp", "run", "--temp", "-S", "rl.lr=1e-6", "-S", "report.seed=2") == set()
    assert experiments(own)["slow"]["params"]["params.yaml"]["data"]["rl"]["lr"] == 1e-6
    assert own.run("git", "status", "--porcelain") == ""


@pytest.mark.full
@pytest.mark.xdist_group("own")
def test_two_queued_jobs_use_the_queued_code_and_their_own_progress(own):
    source = own.folder / "stages/report.py"
    source.write_text(source.read_text().replace('"method": params.method,', '"method": "queued",'))
    for name, epochs in (("short", 1), ("long", 4)):
        own.run("dvc", "exp", "run", "--queue", "-n", name, "-S", f"rl.epochs={epochs}")
    own.run("git", "checkout", ".")
    own.run("dvc", "exp", "run", "--run-all", "--jobs", "2")
    for name, epochs in (("short", 1), ("long", 4)):
        assert experiments(own)[name]["metrics"]["reports/metrics.json"]["data"]["method"] == "queued"
        log = own.run("dvc", "queue", "logs", name)
        assert f"epoch 1 of {epochs}" in log
        assert "Finished download" not in log
    own.run("dvc", "queue", "stop")


@pytest.mark.full
@pytest.mark.xdist_group("own")
def test_a_fresh_clone_pulls_the_results_and_retrains_nothing(own, tmp_path):
    own.run("dvc", "remote", "add", "--local", "store", str(tmp_path / "store"))
    own.run("dvc", "push", "--remote", "store")
    clone = own.clone(tmp_path / "clone")
    clone.run("dvc", "remote", "add", "--local", "--default", "store", str(tmp_path / "store"))
    clone.run("dvc", "pull")
    assert clone.results() == {
        file: digest for file, digest in own.results().items() if not file.is_relative_to("reports/private")
    }
    pushed = [file.read_bytes() for file in (tmp_path / "store").rglob("*") if file.is_file()]
    assert [
        content[:20] for content in pushed if content.startswith(b"\xff\xd8") or b"image/jpeg" in content
    ] == []
    shutil.copytree(own.folder / "data/mine", clone.folder / "data/mine", copy_function=shutil.copy)
    assert clone.stages_run_by("repro") == {"check", "inputs", "pages"}  # for the private page
    assert clone.results() == own.results()
    clone.set({"seeds": [0, 1]})
    new = {f"{stage}@1" for stage in (*MODELS, "supervised")} | runs_of("dynamic", seed=1)
    assert clone.finished_by() == new | {"agent"}


@pytest.mark.full
@pytest.mark.xdist_group("own")
def test_git_gets_none_of_the_users_pictures_or_recorded_dialogues(own):
    tracked = own.run("git", "ls-files", "reports").splitlines()
    assert "reports/index.html" in tracked
    assert [name for name in tracked if name.endswith(".jpg") or "private" in name] == []
    assert "image/jpeg" not in (own.folder / "reports/index.html").read_text()
    assert "image/jpeg" in (own.folder / "reports/private/index.html").read_text()


@pytest.mark.full
@pytest.mark.xdist_group("own")
def test_an_experiment_holds_none_of_the_users_pictures(own):
    own.run("dvc", "exp", "run", "--temp", "--name", "other-samples", "-S", "report.seed=1")
    [reference] = own.run("git", "for-each-ref", "--format=%(refname)", "refs/exps/*/*/other-samples").split()
    tracked = own.run("git", "ls-tree", "-r", "--name-only", reference).splitlines()
    assert "reports/index.html" in tracked
    assert [name for name in tracked if name.endswith(".jpg") or "private" in name] == []
