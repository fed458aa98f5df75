import shutil

import pytest

from tests.config.commands import preset
from tests.support.imports import ROOT


@pytest.fixture
def params(tmp_path, monkeypatch):
    """The path of a params.yaml with the demo preset, in a new working folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stages/watch").mkdir(parents=True)
    shutil.copy(ROOT / "params.yaml", tmp_path)
    preset("demo")
    return tmp_path / "params.yaml"
