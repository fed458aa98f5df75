import re
import shutil
import sys
from pathlib import Path

import pytest
import torch


def pytest_collection_modifyitems(items):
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
    from guesswhat.game.fast.engine import FastEngine
    from guesswhat.game.rollout import Engine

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
    from tests.support.project import BEFORE_RL, METHODS, Project, stages_in

    project = Project.create(tmp_path_factory.mktemp("warm"))
    runs = {f"rl@{method}-0" for method in METHODS}
    here = stages_in(project.run("guesswhat", "run"))
    assert here | set(re.findall(r"Finished (\S+)", project.log)) == BEFORE_RL | runs | {
        "evaluate",
        "report",
        "agent",
    }
    project.commit()
    # Later tests train other models there, and DVC does not put these files back.
    project.first_curves = tmp_path_factory.mktemp("live")
    shutil.copytree(project.folder / "data/live", project.first_curves, dirs_exist_ok=True)
    return project


@pytest.fixture
def project(warm):
    """The warm project, put back as it was after the test."""
    # DVC leaves what it no longer tracks.
    made = ("data/runs/*/*", "data/replicates/*", "data/timings/*", "data/progress/*")
    before = {path for pattern in made for path in warm.folder.glob(pattern)}
    yield warm
    for path in {path for pattern in made for path in warm.folder.glob(pattern)} - before:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if warm.run("git", "status", "--porcelain"):
        warm.run("git", "reset", "--hard")
        warm.run("git", "clean", "--force", "-d")
        warm.run("dvc", "checkout", "--force")
