"""DVC's temporary and queued experiments, `dvc push` and `dvc pull`, with the user's own data."""

import json
import shutil

import pytest

from guesswhat.data.synthetic.scenes import generate_scenes
from tests.support.project import MODELS, ONE_METHOD, Project, runs_of

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.xdist_group("users_project")]


@pytest.fixture(scope="module")
def users_project(tmp_path_factory):
    """A finished project on a folder of the user's, which git ignores and the params name relatively."""
    changes = {"data.source": "coco", "data.path": "data/mine", "features.backbone": "resnet18.a1_in1k"}
    project = Project.create(tmp_path_factory.mktemp("users_project"), ONE_METHOD | changes)
    generate_scenes(project.folder / "data/mine", 60, seed=0)
    project.run("dvc", "repro")
    project.commit()
    return project


def experiments(project):
    [baseline] = [
        row for row in json.loads(project.run("dvc", "exp", "show", "--json")) if row["experiments"]
    ]
    return {row["name"]: row["revs"][0]["data"] for row in baseline["experiments"]}


def test_an_experiment_in_a_copy_finds_the_users_data_and_retrains_no_more_than_it_must(users_project):
    ran = users_project.jobs_run_by("exp", "run", "--temp", "-n", "slow", "-S", "rl.lr=1e-6")
    assert ran == {"agent"} | runs_of("dynamic")
    assert (
        users_project.jobs_run_by("exp", "run", "--temp", "-S", "rl.lr=1e-6", "-S", "report.seed=2") == set()
    )
    assert experiments(users_project)["slow"]["params"]["params.yaml"]["data"]["rl"]["lr"] == 1e-6
    assert users_project.run("git", "status", "--porcelain") == ""


def test_two_queued_jobs_use_the_queued_code_and_their_own_progress(users_project):
    users_project.replace("stages/report.py", '"method": params.method,', '"method": "queued",')
    for name, epochs in (("short", 1), ("long", 4)):
        users_project.run("dvc", "exp", "run", "--queue", "-n", name, "-S", f"rl.epochs={epochs}")
    users_project.run("git", "checkout", ".")
    users_project.run("dvc", "exp", "run", "--run-all", "--jobs", "2")
    for name, epochs in (("short", 1), ("long", 4)):
        assert (
            experiments(users_project)[name]["metrics"]["reports/metrics.json"]["data"]["method"] == "queued"
        )
        log = users_project.run("dvc", "queue", "logs", name)
        assert f"epoch 1 of {epochs}" in log
        assert "Finished download" not in log
    users_project.run("dvc", "queue", "stop")


def test_a_fresh_clone_pulls_the_results_and_retrains_nothing(users_project, tmp_path):
    users_project.run("dvc", "remote", "add", "--local", "store", str(tmp_path / "store"))
    users_project.run("dvc", "push", "--remote", "store")
    clone = users_project.clone(tmp_path / "clone")
    clone.run("dvc", "remote", "add", "--local", "--default", "store", str(tmp_path / "store"))
    clone.run("dvc", "pull")
    assert clone.results() == {
        file: digest
        for file, digest in users_project.results().items()
        if not file.is_relative_to("reports/private")
    }
    pushed = [file.read_bytes() for file in (tmp_path / "store").rglob("*") if file.is_file()]
    assert [
        content[:20] for content in pushed if content.startswith(b"\xff\xd8") or b"image/jpeg" in content
    ] == []
    shutil.copytree(users_project.folder / "data/mine", clone.folder / "data/mine", copy_function=shutil.copy)
    assert clone.stages_run_by("repro") == {"check", "inputs", "pages"}  # for the private page
    assert clone.results() == users_project.results()
    clone.set({"seeds": [0, 1]})
    new = {f"{stage}@1" for stage in (*MODELS, "supervised")} | runs_of("dynamic", seed=1)
    assert clone.finished_by() == new | {"agent"}


def test_git_gets_none_of_the_users_pictures_or_recorded_dialogues(users_project):
    tracked = users_project.run("git", "ls-files", "reports").splitlines()
    assert "reports/index.html" in tracked
    assert [name for name in tracked if name.endswith(".jpg") or "private" in name] == []
    assert "image/jpeg" not in (users_project.folder / "reports/index.html").read_text()
    assert "image/jpeg" in (users_project.folder / "reports/private/index.html").read_text()


def test_an_experiment_holds_none_of_the_users_pictures(users_project):
    users_project.run("dvc", "exp", "run", "--temp", "--name", "other-samples", "-S", "report.seed=1")
    [reference] = users_project.run(
        "git", "for-each-ref", "--format=%(refname)", "refs/exps/*/*/other-samples"
    ).split()
    tracked = users_project.run("git", "ls-tree", "-r", "--name-only", reference).splitlines()
    assert "reports/index.html" in tracked
    assert [name for name in tracked if name.endswith(".jpg") or "private" in name] == []
