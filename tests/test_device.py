"""A GPU that torch cannot use is named before any download, with the wheel that can."""

import pytest
import torch
from click.testing import CliRunner

from guesswhat import device
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.presets import apply_preset
from stages.check import main as check
from tests.support.imports import ROOT
from tests.support.project import set_params

OLD_DRIVER = (
    "The NVIDIA driver on your system is too old (found version 12020). Please update your GPU driver"
)
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nSearch for it"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Return a function that sets up a machine with one card, on which a kernel fails with some error."""

    def set_up(error, count=1, cuda="13.0"):
        def fail(*shape, device):
            raise RuntimeError(error)

        tool = tmp_path / "nvidia-smi"
        tool.write_text("#!/bin/sh\necho 'Tesla V100, 535.104'")
        tool.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: bool(cuda))
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch, "ones", fail)  # the trial on the GPU begins with this call

    device.gpu_problem.cache_clear()
    yield set_up
    device.gpu_problem.cache_clear()


@pytest.mark.parametrize(
    ("error", "count", "cuda", "message"),
    [
        (OLD_DRIVER, 1, "13.0", r"V100, driver 535\.104.*too old.*pip install .*torch==\d.*/cu126$"),
        (OLD_DRIVER, 0, "13.0", r"too old.*/cu126$"),
        (OLD_CARD, 1, "13.0", r"no kernel image.*Turing.*/cu126$"),
        (OLD_CARD, 1, "12.6", r"no kernel image.*/cu130$"),
        ("", 0, None, r"has no CUDA.*V100.*/cu130$"),
        (
            "CUDA error: out of memory",
            1,
            "13.0",
            r"out of memory\. [^.]*nvidia-smi[^.]*$",
        ),
    ],
)
def test_cuda_is_refused_and_auto_says_why_it_takes_the_cpu(machine, caplog, error, count, cuda, message):
    machine(error, count, cuda)
    with pytest.raises(GuessWhatError, match=f"(?s)device: cuda .*{message}") as refusal:
        device.pick_device("cuda")
    assert device.pick_device("auto").type == "cpu"
    assert str(refusal.value).partition(", but ")[2] in caplog.text


def test_a_gpu_that_the_user_hid_draws_no_warning(machine, monkeypatch, caplog):
    machine(OLD_DRIVER, count=0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert (device.pick_device("auto").type, caplog.text) == ("cpu", "")


@pytest.mark.parametrize(
    ("preset", "name", "passes", "says"),
    [
        ("paper", "auto", False, True),
        ("released", "cuda", False, True),
        ("demo", "cuda", False, True),
        ("mini", "auto", True, True),
        ("paper", "cpu", True, False),
    ],
)
def test_check_stops_a_large_run_and_warns_a_small_one(
    machine, tmp_path, monkeypatch, caplog, preset, name, passes, says
):
    machine(OLD_DRIVER)
    monkeypatch.chdir(tmp_path)
    params = tmp_path / "params.yaml"
    params.write_bytes((ROOT / "params.yaml").read_bytes())
    apply_preset(preset, params)
    set_params(params, {"device": name})
    result = CliRunner().invoke(check)
    assert (result.exit_code == 0, "cu126" in result.output + caplog.text) == (passes, says)
    assert (tmp_path / "data/checked.txt").exists() == passes
