"""A file system without `flock`, as Lustre often is."""

import errno
import os
import socket

import pytest
from filelock import Timeout

from guesswhat.storage import locks
from tests.support.slurm import until

NO_FLOCK = """
import errno
import fcntl


def flock(*arguments):
    raise OSError(errno.ENOSYS, "Function not implemented")


fcntl.flock = flock
"""


@pytest.fixture
def lustre(project, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_FLOCK)
    project.environment["PYTHONPATH"] = str(tmp_path)
    return project


@pytest.mark.slow
def test_the_launcher_says_so_and_names_dvcs_setting(lustre):
    assert "no flock" in lustre.run("guesswhat", "run", fails=True)
    assert "`dvc config core.hardlink_lock true`" in lustre.log


@pytest.mark.full
def test_with_that_setting_it_works_and_names_the_lock_that_a_killed_dvc_has_left(lustre):
    lustre.run("dvc", "config", "core.hardlink_lock", "true")
    assert (lustre.folder / ".dvc/tmp/lock").exists()  # from before the setting
    assert lustre.run("guesswhat", "run").startswith("All: up to date, nothing to do\n")
    lustre.set({"methods.single.tau": 2.0})
    killed = "import os, dvc.repo; dvc.repo.Repo().lock.lock(); os._exit(0)"
    lustre.run("python", "-c", killed)
    with lustre.start("guesswhat", "run", "rl@single") as launcher:
        until(lambda: "delete .dvc/tmp/lock" in launcher.printed(), 60)
        (lustre.folder / ".dvc/tmp/lock").unlink()
        assert launcher.wait() == 0, launcher.printed()
    assert "Finished rl@single-0" in launcher.printed()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_lock_holds_and_that_of_a_job_killed_on_another_node_runs_out(tmp_path, monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(locks, "LEASE", 0.3)
    with locks.file_lock(path := tmp_path / "lock"):
        left = (lease := tmp_path / "lock.lease").read_text().replace(socket.gethostname(), "another-node")
        with pytest.raises(Timeout):
            locks.file_lock(path).acquire(blocking=False)
    lease.write_text(left)
    with locks.file_lock(path).acquire(timeout=20) as held:
        assert held.is_locked
