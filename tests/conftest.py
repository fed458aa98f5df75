import os
import shutil
import sys
from pathlib import Path

import pytest
import torch


def pytest_configure():
    if "PYTEST_XDIST_WORKER" in os.environ:  # each core has a worker
        torch.set_num_threads(1)


@pytest.hookimpl(trylast=True)  # after `-m` has chosen
def pytest_collection_modifyitems(items):
    if "PYTEST_XDIST_WORKER" in os.environ:  # one worker builds the warm project, and no other waits for it
        first = next((item for item in items if "warm" in item.fixturenames), None)
        items.sort(key=lambda item: (item is not first, "warm" in item.fixturenames))
    for item in items:
        if item.get_closest_marker("gpu") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="no CUDA device"))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Each device in turn, in full float32."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield torch.device(request.param)


@pytest.fixture(params=["plain", "fast"])
def engine_class(request):
    from guesswhat.game.engine import Engine
    from guesswhat.game.fast.engine import FastEngine

    return {"plain": Engine, "fast": FastEngine}[request.param]


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    """Make a new folder the working one. Return a function that writes a module into its `plugins`."""
    shutil.copytree(Path(__file__).parents[1] / "plugins", tmp_path / "plugins")
    monkeypatch.chdir(tmp_path)
    yield lambda name, source: (tmp_path / "plugins" / f"{name}.py").write_text(source)
    for name in [name for name in sys.modules if name.split(".")[0] == "plugins"]:
        del sys.modules[name]


@pytest.fixture(scope="session")
def real_data():
    """Real games and photos, which are not ours to ship. Tests that need them skip where they are missing."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no sample of the real data beside the checkout")
    return folder


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("no chromium on PATH; install it to run the browser tests")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """The folder of a report on simulated results, whose text is full of markup."""
    from tests.support.simulated import write_simulated_report

    return write_simulated_report(tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="session")
def warm(tmp_path_factory):
    """The smoke preset, finished by `guesswhat run`."""
    from tests.support.project import BEFORE_RL, METHODS, Project, made_once, runs_of

    def make(folder):
        project = Project.create(folder)
        assert project.finished_by() == BEFORE_RL | runs_of(*METHODS) | {"supervised@0", "agent"}
        return project

    return made_once(tmp_path_factory, "warm", make)


@pytest.fixture
def project(warm, tmp_path_factory):
    """The test's own copy of the warm project."""
    yield (copy := warm.copy(tmp_path_factory.mktemp("copy") / "project"))
    shutil.rmtree(copy.folder, ignore_errors=True)
