"""Nothing of the user's, and no finished work, is lost."""

import pytest

from guesswhat.data.synthetic.scenes import generate_scenes
from tests.support.files import fingerprint

pytestmark = pytest.mark.slow


def test_data_raw_is_the_users(project):
    generate_scenes(mine := project.folder / "data/raw", 30, seed=0)
    before = fingerprint(mine)
    project.set({"data.source": "coco", "data.path": "data/raw"})
    assert "prepare" in project.stages_run_by("repro", "prepare")
    assert fingerprint(mine) == before


@pytest.mark.parametrize("command", [("dvc", "repro"), ("guesswhat", "run")], ids=" ".join)
def test_a_path_in_an_output_is_refused_before_anything_is_deleted(project, command):
    generate_scenes(mine := project.folder / "data/acquired/mine", 5, seed=0)
    (project.folder / "data/link").symlink_to(mine)
    before = fingerprint(mine)
    project.set({"data.source": "coco", "data.path": "data/link", "download.folder": "data/games/zips"})
    assert "data.path: data/link lies in data/acquired" in project.run(*command, fails=True)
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


@pytest.mark.full
def test_an_empty_lock_is_written_again_with_nothing_trained_again(project):
    before = project.results()
    for name in ("dvc.lock", ".dvc/tmp/rwlock"):
        (project.folder / name).write_text("")
    assert project.finished_by() == set()
    assert "dvc.lock is damaged" in project.log
    assert "epoch" not in project.log
    assert (project.results(), project.stale()) == (before, set())


@pytest.mark.full
def test_a_full_disk_is_one_message(project):
    project.set({"methods.single.tau": 2.0, "methods.parallel.taus": [1.0, 2.0]})
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))\n"
    project.append("guesswhat/jobs/checkpointing.py", limit)  # in the jobs alone
    printed = project.run("sh", "-c", "guesswhat run 2>&1 | cat; exit 1", fails=True)
    assert (printed.count("the disk is full"), "Traceback" in printed) == (1, False)
