"""The package, installed and used outside the checkout. Its dependencies are those of the tests."""

import json
import re
import shutil
import subprocess
import sysconfig
import venv
import zipfile

import pytest
from click.testing import CliRunner

from guesswhat.cli import main
from guesswhat.data.synthetic.scenes import generate_scenes
from guesswhat.data.table import read_table
from guesswhat.storage.formats import write_json
from guesswhat.storage.keys.code import manifest_of
from tests.support.imports import ROOT
from tests.support.plugins import DOCUMENTED, KEEPER
from tests.support.project import EDIT, METHODS, Project, runs_of


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, with the litter that a checkout gathers."""
    copy = Project(tmp_path_factory.mktemp("repository"))
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in (name for name in listed.splitlines() if (ROOT / name).is_file()):
        (copy.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy.folder / name)
    copy.run("git", "init", "--quiet")
    copy.commit()
    copy.run("python", "-m", "compileall", "-q", "stages")
    return copy


def installed(what, folder):
    """Install into a new environment, run `guesswhat init`, and return the project and the package."""
    venv.create(folder / "env", symlinks=True)
    [packages] = folder.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    user = Project(folder)
    user.environment["PATH"] = f"{folder / 'env/bin'}:{user.environment['PATH']}"
    user.run("python", "-m", "pip", "install", "--no-deps", "--ignore-installed", what)
    user.run("guesswhat", "init", "my study", "--preset", "smoke")
    user.folder = folder / "my study"
    assert (user.folder / "guesswhat").resolve() == (packages / "guesswhat").resolve()
    return user, packages / "guesswhat"


@pytest.mark.slow
@pytest.mark.full
def test_the_wheel_runs_the_smoke_preset_and_an_upgrade_retrains_only_what_has_a_new_version(
    repository, tmp_path
):
    repository.run("python", "-m", "pip", "wheel", "--no-deps", "--wheel-dir", str(tmp_path), ".")
    [wheel] = tmp_path.glob("*.whl")
    assert not [
        name for name in zipfile.ZipFile(wheel).namelist() if "__pycache__" in name or "tests/" in name
    ]
    project, package = installed(str(wheel), tmp_path)
    project.run("dvc", "repro")
    assert "Tempered Policy Gradient" in (project.folder / "reports/index.html").read_text()
    project.commit()
    assert project.jobs_run_by("exp", "run", "-S", "method=dynamic") == {"agent"}
    project.commit()
    assert project.run("git", "ls-files", "guesswhat") == ""  # the link holds a path of this machine

    # An upgrade brings other code, and a manifest that lists it.
    with (package / "training/policy_gradient.py").open("a") as source:
        source.write(EDIT)
    with (package / "project/stages/rl.py").open("a") as source:
        source.write(EDIT)
    assert "To run again: rl@plus-0" in project.run("guesswhat", "run", "--dry-run")
    project.run("guesswhat", "update")
    write_json(package / "manifest.json", "manifest", {"hashes": manifest_of(project.folder)})
    assert project.jobs_run_by("repro") == set()

    versions = package / "versions.py"
    versions.write_text(re.sub(r'"qgen": \d+', '"qgen": 99', versions.read_text()))
    project.run("python", "-c", "import guesswhat; guesswhat.load_agent('data/runs/single/0')")
    assert "come from another release" in project.log
    assert project.jobs_run_by("repro", "oracle", "guesser", "qgen") == {"qgen@0"}
    project.append("stages/rl.py")
    assert "commit these first" in project.run("guesswhat", "update", fails=True)


@pytest.mark.full
def test_plug_ins_and_a_questioner_run_as_the_docs_say_and_an_edit_retrains_only_the_plug_ins_runs(
    repository, tmp_path
):
    repository.run("python", "-m", "pip", "wheel", "--no-deps", "--wheel-dir", str(tmp_path), ".")
    project, _ = installed(str(next(tmp_path.glob("*.whl"))), tmp_path)
    params, plugin = project.folder / "params.yaml", project.folder / "plugins/anneal.py"
    manual = (ROOT / "docs/extending.md").read_text()
    [entries] = re.findall(r"```yaml\nmethods:\n(.*?)```", manual, re.S)
    [questioners] = re.findall(r"```yaml\nquestioners:\n(.*?)```", manual, re.S)
    entries += "  varied: {}\n".format(*re.findall(r"`(\{[^`]*reward: [^`]*)`", manual))
    for before, added in (("  reinforce:\n", entries), ("  planner:", questioners)):
        params.write_text(params.read_text().replace(before, added + before))
    for name in ("varied", "mine"):
        (project.folder / f"plugins/{name}.py").write_text(DOCUMENTED[name])
    project.run("dvc", "repro")
    table1 = (project.folder / "reports/table1.md").read_text().split("\n## ")[0]
    for name in ("anneal", "entropy", "varied", "mine", "planner"):
        assert f"| {name} \N{DAGGER} " in table1

    def weights():
        return {
            file.parts[-3]: file.read_bytes()
            for file in project.folder.glob("data/runs/*/0/qgen.safetensors")
        }

    before = weights()
    assert len(set(before.values())) == len(METHODS) + 3
    plugin.write_text(plugin.read_text().replace("self.progress", "self.progress**2"))
    assert project.jobs_run_by("repro") == runs_of("anneal")
    assert {method for method, now in weights().items() if now != before[method]} == {"anneal"}
    assert project.stages_run_by("repro") == set()


@pytest.mark.full
def test_a_learner_plug_in_is_killed_and_resumed_and_has_its_own_curve_in_the_report(repository, tmp_path):
    repository.run("python", "-m", "pip", "wheel", "--no-deps", "--wheel-dir", str(tmp_path), ".")
    project, _ = installed(str(next(tmp_path.glob("*.whl"))), tmp_path)
    (project.folder / "plugins/keeper.py").write_text(KEEPER)
    entry = {"schedule": "single", "tau": 1.0, "learner": "plugins.keeper:Keeper", "clip": 2.0}
    project.set({"methods": {"mine": entry}, "method": "mine", "questioners": {}, "rl.epochs": 12})
    project.kill_at("rl@mine-0, epoch 2 of", "dvc", "repro")
    project.run("dvc", "repro")
    assert "rl@mine-0: going on after epoch" in project.log

    # The plug-in logs `clip`, which it multiplies by 0.9 at each step. An epoch has five steps.
    logged = [float(row["weight"]) for row in project.csv("reports/curves/rl.csv")[1:]]
    steps = [2.0 * 0.9**step for step in range(1, 61)]
    assert logged == pytest.approx([sum(steps[first : first + 5]) / 5 for first in range(0, 60, 5)], abs=1e-4)
    assert "plots/logged-weight.png" in (project.folder / "reports/table1.md").read_text()
    assert (project.folder / "reports/plots/logged-weight.png").stat().st_size > 0
    [events] = project.folder.glob("data/live/mine-0/events.*")
    assert b"training/weight" in events.read_bytes()

    resumed = project.weights("runs/mine/0")
    assert "rl@mine-0" in project.finished_by("--force", "rl@mine-0")
    assert project.weights("runs/mine/0") == resumed


def export_as_an_annotation_tool_would(folder):
    generate_scenes(folder, 80, seed=0)
    content = json.loads((folder / "instances.json").read_text())
    (folder / "instances.json").unlink()
    for category in content["categories"]:
        category |= {
            "name": f"Toy_{category['name']} model",
            "supercategory": ("", "none")[category["id"] % 2],
        }
    (folder / "annotations").mkdir()
    (folder / "annotations/instances_default.json").write_text(json.dumps(content))


@pytest.mark.full
def test_the_git_url_runs_the_smoke_preset_and_then_a_users_own_pictures(repository, tmp_path):
    project, _ = installed(f"git+{repository.folder.as_uri()}", tmp_path)
    project.run("dvc", "repro")
    assert project.json("reports/metrics.json")["data"] == "generated scenes, scripted games"
    project.commit()
    assert project.jobs_run_by("exp", "run", "--temp", "-S", "report.seed=1") == set()

    export_as_an_annotation_tool_would(tmp_path / "export")
    assert (
        json.loads(project.run("guesswhat", "inspect", "../export/annotations/instances_default.json"))[
            "pictures"
        ]
        == 80
    )
    project.run("dvc", "exp", "run", "-S", "data.source=coco", "-S", "data.path=../export")
    games = read_table(project.folder / "data/games/train.parquet")["questions"].to_pylist()
    questions = {question for game in games for question in game}
    assert "Is it a toy cat model?" in questions
    assert not [
        question for question in questions if "none" in question or "kind of" in question or " ?" in question
    ]
    played = subprocess.check_output(
        ["guesswhat", "play", "--terminal"],
        input=b"ask\n\n1\nn\nquit\n",
        cwd=project.folder,
        env=project.environment,
    )
    assert b"you guessed Toy_" in played


def test_init_refuses_a_folder_that_is_not_empty(tmp_path):
    (tmp_path / ".notes").write_text("mine")
    result = CliRunner().invoke(main, ["init", str(tmp_path)])
    assert (result.exit_code, "is not an empty folder" in result.output) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == [".notes"]


def test_update_outside_a_project_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "is not a project" in CliRunner().invoke(main, ["update"]).output
    assert list(tmp_path.iterdir()) == []


def test_git_ignores_the_link_of_a_new_project(tmp_path):
    assert CliRunner().invoke(main, ["init", str(tmp_path)]).exit_code == 0
    assert (tmp_path / "guesswhat").is_symlink()
    assert Project(tmp_path).run("git", "status", "--porcelain", "--ignored", "guesswhat") == "!! guesswhat\n"
