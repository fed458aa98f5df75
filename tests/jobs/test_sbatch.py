"""What Slurm is asked for, and which of its reasons for waiting end a job. These tests need no Slurm."""

from dataclasses import replace

import pytest

from guesswhat.config.params import load_params
from guesswhat.jobs import sbatch
from tests.support.imports import ROOT

DEMO = load_params(ROOT / "params.yaml")


@pytest.mark.parametrize(
    ("reason", "is_hopeless"),
    [("InvalidAccount", False), ("PartitionNodeLimit", False), ("PartitionTimeLimit", True)],
)
def test_only_a_reason_that_lies_in_the_job_itself_cancels_it(reason, is_hopeless):
    assert sbatch.QueueEntry("7", "PENDING", reason).can_never_start == is_hopeless


@pytest.mark.parametrize(
    ("options", "gone", "added"),
    [
        ({"exclusive": True, "nice": 100, "hold": False}, [], {"exclusive": True, "nice": 100}),
        ({"mem-per-cpu": "2G"}, ["mem"], {"mem-per-cpu": "2G"}),
        ({"--mem_per_gpu": "2G", "gpus": "a100:1"}, ["mem", "gres"], {"mem-per-gpu": "2G", "gpus": "a100:1"}),
        (
            {"no-requeue": True, "cpus-per-gpu": 6},
            ["requeue", "cpus-per-task"],
            {"no-requeue": True, "cpus-per-gpu": 6},
        ),
    ],
)
def test_a_sites_option_takes_the_place_of_ours_that_it_excludes(options, gone, added):
    ours = {"time": 240, "mem": "16G", "cpus-per-task": 4, "gres": "gpu:1", "requeue": True}
    params = replace(DEMO, launch=replace(DEMO.launch, gpus=1, options=options))
    assert sbatch.options(params, 4) == {name: ours[name] for name in ours if name not in gone} | added


def test_slurm_is_asked_for_a_gpu_when_the_models_need_one():
    wide = replace(DEMO, qgen=replace(DEMO.qgen, hidden_size=512))
    refused = replace(wide, launch=replace(wide.launch, gpus=0))
    cases = DEMO, wide, replace(DEMO, device="cuda"), replace(wide, device="cpu"), refused
    assert [params.gpus_per_job for params in cases] == [0, 1, 1, 0, 0]
