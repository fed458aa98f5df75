"""`make` uses an existing .venv only if it belongs to the Python that it is given."""

import shutil
import subprocess
import sys
import venv
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.imports import ROOT


@pytest.fixture
def checkout(tmp_path):
    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    venv.create(tmp_path / ".venv", symlinks=True)
    (tmp_path / ".venv/installed").touch()
    return tmp_path


def install(folder, python=sys.executable):
    done = subprocess.run(["make", "install", f"PYTHON={python}"], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout


def test_its_own_venv_is_used(checkout):
    assert install(checkout)[0] == 0


@pytest.mark.parametrize(("target", "has_tools"), [("reproduce", False), ("test", True)])
def test_only_the_checks_install_the_development_tools(checkout, target, has_tools):
    (checkout / ".venv/installed").unlink()
    commands = subprocess.check_output(["make", "--dry-run", target], cwd=checkout, text=True)
    assert "pip install" in commands
    assert ("[dev]" in commands) == has_tools


def test_a_venv_of_another_version_is_refused_and_kept(checkout):
    [packages] = checkout.glob(".venv/lib/python*")
    packages.rename(packages.with_name("python3.9"))
    status, output = install(checkout)
    assert status
    assert ".venv was not made by this Python" in output
    assert (checkout / ".venv/installed").exists()


def test_a_venv_whose_python_is_gone_is_refused(checkout):
    (checkout / ".venv/bin/python").unlink()
    status, output = install(checkout)
    assert status
    assert "no longer runs" in output


def test_an_old_python_is_refused_before_anything_is_made(checkout):
    shutil.rmtree(checkout / ".venv")
    (old := checkout / "old").write_text("#!/bin/sh\necho 3.10\n")
    old.chmod(0o755)
    status, output = install(checkout, old)
    assert status
    assert "is Python 3.10, and 3.11 or later is needed" in output
    assert not (checkout / ".venv").exists()


def test_every_package_that_the_installation_brings_is_pinned():
    """torch pins its own CUDA libraries. Packages for other platforms and Pythons cannot be checked here."""
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pinned = {canonicalize_name(line.partition("==")[0]) for line in lines if "==" in line}
    found = set()
    waiting = [("guesswhat", "dev")]
    while waiting:
        name, extra = waiting.pop()
        for needed in map(Requirement, metadata.requires(name) or []):
            name = canonicalize_name(needed.name)
            is_cuda = name.startswith(("nvidia-", "cuda-", "triton"))
            if not is_cuda and (not needed.marker or needed.marker.evaluate({"extra": extra})):
                new = {(name, each) for each in ("", *needed.extras)} - found
                found |= new
                waiting += new
    assert {name for name, _ in found} - pinned == set()
