"""The pipeline notices a change in the user's own files, and never deletes one of them."""

import re

import pytest

from guesswhat.data.synthetic.scenes import generate_scenes
from tests.support.exports import annotations, write
from tests.support.files import fingerprint
from tests.support.imports import ROOT
from tests.support.project import Project

pytestmark = pytest.mark.slow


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
    assert "60 pictures" in project.run("dvc", "repro", "prepare", fails=True)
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


def test_data_raw_is_the_users(project):
    mine = project.folder / "data/raw"
    generate_scenes(mine, 30, seed=0)
    before = fingerprint(mine)
    project.set({"data.source": "coco", "data.path": "data/raw"})
    assert "prepare" in project.stages_run_by("repro", "prepare")
    assert fingerprint(mine) == before


@pytest.mark.parametrize("command", [("dvc", "repro"), ("guesswhat", "run")], ids=" ".join)
def test_a_path_in_an_output_is_refused_before_anything_is_deleted(project, command):
    mine = project.folder / "data/acquired/mine"
    generate_scenes(mine, 5, seed=0)
    (project.folder / "data/link").symlink_to(mine)
    before = fingerprint(mine)
    project.set({"data.source": "coco", "data.path": "data/link", "download.folder": "data/games/zips"})
    assert re.search(r"data\.path: data/link .*data/acquired", project.run(*command, fails=True))
    assert fingerprint(mine) == before


@pytest.mark.parametrize(
    "command",
    [
        ("dvc", "repro"),
        *(
            pytest.param(command, marks=pytest.mark.full)
            for command in [
                ("guesswhat", "run"),
                ("dvc", "exp", "run"),
                ("dvc", "exp", "run", "-S", "report.seed=1"),
                ("dvc", "repro", "--force", "--single-item", "pages"),
            ]
        ),
    ],
    ids=" ".join,
)
def test_a_users_file_among_the_reports_is_named_and_nothing_is_deleted(project, command):
    names = [f"reports/{folder}/mine.txt" for folder in ("plots", "tables", "curves", "samples", "private")]
    for name in names:
        (project.folder / name).write_text("mine")
    before = project.results()
    printed = project.run(*command, fails=True)
    assert [name for name in names if name not in printed] == []
    assert project.results() == before
