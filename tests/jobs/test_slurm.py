"""`guesswhat run` and `dvc repro` on a real Slurm with two nodes."""

import os
import re
import signal
import time

import pytest
import torch

from tests.support.pausing import pause, pausing
from tests.support.project import ONE_METHOD, Project
from tests.support.slurm import cluster, until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("slurm")]

SLURM = {"launch.executor": "slurm", "launch.partition": "short", "launch.time": 2, "launch.memory": "2G"}


@pytest.fixture(scope="module")
def slurm():
    with cluster() as variables:
        yield variables


def test_a_killed_job_a_requeued_one_and_a_closed_launcher_end_in_the_bytes_of_a_local_run(slurm, tmp_path):
    projects = []
    for name in ("local", "cluster"):
        (tmp_path / name).mkdir()
        projects.append(project := Project.create(tmp_path / name, {"seeds": [0]}))
        project.set({f"methods.{name}": entry for name, entry in pausing(project, "killed", "late").items()})
    local, project = projects
    local.run("guesswhat", "run")
    project.environment |= slurm
    project.set(SLURM)
    killed, late = pause(project, "killed"), pause(project, "late")

    with project.start("guesswhat", "run") as first:
        victim = killed()
        late()
        os.killpg(first.pid, signal.SIGINT)
        assert first.wait() == 130
    assert re.search(r"Submitted [4-8] to Slurm", first.printed())  # the jobs that are ready go as one array
    assert re.search(
        r"rl@late-0 \(job \d+_\d+\), after epoch 2 of 3", project.run("guesswhat", "run", "--status")
    )

    with project.start("guesswhat", "run") as second:
        until(lambda: "rl@killed-0 is already in Slurm" in second.printed())
        os.kill(victim, signal.SIGKILL)
        assert second.wait() == 0, second.printed()
    assert re.findall(r"(\S+): job \S+ was killed", second.printed()) == ["rl@killed-0"]

    logs = [file.read_text() for file in project.folder.glob("data/launch/slurm/*_log.out")]
    [requeued] = [log for log in logs if len(re.findall("submitit .* Starting with", log)) == 2]
    assert "timed-out" in requeued
    assert "rl@late-0: going on after epoch 2" in requeued
    everything = "".join(logs)
    assert "rl@killed-0: going on after epoch 2" in everything
    assert len(re.findall(r", epoch 1 of 3", everything)) == len(re.findall("Scored", everything)) - 1 == 7
    assert project.run("dvc", "status", "--json").strip() == "{}"
    if not torch.cuda.is_available():
        assert project.results() == local.results()


def test_a_refusal_is_told_and_jobs_can_be_cancelled(slurm, project):
    project.environment |= slurm
    project.set(SLURM | {"launch.partition": "none", "methods.single.tau": 7.0})
    assert "invalid partition" in project.run("guesswhat", "run", fails=True).lower()
    assert "Traceback" not in project.log

    project.set({"launch.partition": None, "launch.time": 999})
    assert "Slurm's reason is PartitionTimeLimit" in project.run("guesswhat", "run", fails=True)

    # Such variables would hide the jobs from squeue and scancel.
    unfiltered = project.environment.copy()
    project.environment |= {"SQUEUE_PARTITION": "other", "SQUEUE_STATES": "R", "SCANCEL_PARTITION": "other"}
    options = {"begin": "now+1hour", "exclusive": True, "mem-per-cpu": "1G", "nice": 5}
    project.set({"launch.time": 2, "launch.options": options})
    printed = project.kill_at("rl@single-0 is waiting: BeginTime", "guesswhat", "run")
    assert printed.count("Submitted") == 1
    assert "rl@single-0 (BeginTime)" in project.run("guesswhat", "run", "--status")
    job = project.run("scontrol", "show", "job", re.findall(r"as its job (\d+)", printed)[0])
    assert all(each in job for each in ("MinMemoryCPU=1G", "OverSubscribe=NO", "Nice=5"))
    project.set({"methods.single.tau": 8.0})
    assert "with other settings or code" in project.kill_at("Submitted 1", "guesswhat", "run")
    assert "Cancelled 1 jobs" in project.run("guesswhat", "run", "--cancel")
    project.environment = unfiltered
    assert project.run("squeue", "--noheader") == ""


def test_dvc_repro_submits_a_stages_seeds_and_finds_them_again_after_a_kill(slurm, project, tmp_path):
    project.set({"methods": pausing(project, "held"), "method": "held", "seeds": [0, 1]})
    project.run("guesswhat", "run", "models", "supervised")
    local = project.copy(tmp_path / "local")
    local.run("guesswhat", "run")
    project.environment |= slurm
    project.set(SLURM)
    held = pause(project, "held")
    with project.start("dvc", "repro") as first:
        victim = held()
    assert "Submitted 2 to Slurm" in first.printed()
    assert "(job " in project.run("guesswhat", "run", "--status")
    with project.start("dvc", "repro") as second:
        until(lambda: "is already in Slurm" in second.printed())
        os.kill(victim, signal.SIGKILL)
        assert second.wait() == 0, second.printed()
    assert len(re.findall(r"job \S+ was killed", second.printed())) == 1
    assert project.stale() == set()
    if not torch.cuda.is_available():
        assert project.results() == local.results()


def test_a_job_waits_for_drained_nodes_and_for_a_partition_that_takes_none_for_now(project):
    project.set(SLURM | {"methods.single.tau": 7.0})
    with cluster() as variables:
        project.environment |= variables
        project.run("scontrol", "update", "NodeName=one,two", "State=DRAIN", "Reason=repair")
        project.run("scontrol", "update", "PartitionName=short", "MaxNodes=0")
        with project.start("guesswhat", "run", "rl@single-0") as launcher:
            until(lambda: "is waiting: PartitionNodeLimit" in launcher.printed(), 60)
            time.sleep(15)  # longer than a job that can never start is left in the queue
            project.run("scontrol", "update", "PartitionName=short", "MaxNodes=2")
            project.run("scontrol", "update", "NodeName=one,two", "State=RESUME")
            assert launcher.wait() == 0, launcher.printed()
    assert launcher.printed().count("Submitted") == 1


def test_a_job_whose_code_was_edited_while_it_waited_stores_nothing(slurm, project):
    project.environment |= slurm
    project.set(SLURM | {"methods.single.tau": 7.0, "launch.options": {"hold": True}})
    with project.start("dvc", "repro", "rl@single") as repro:
        [number] = until(lambda: re.findall(r"as its job (\d+)", repro.printed()))
        project.append("guesswhat/tempering.py")
        project.run("scontrol", "release", number)
        assert repro.wait()
    assert re.search(r"rl@single-0: .*guesswhat/tempering.py.* changed meanwhile", repro.printed())


@pytest.mark.parametrize(
    ("site", "jobs"), [("MaxJobCount=3\nMinJobAge=2", None), ("", 2)], ids=["site", "jobs"]
)
def test_no_more_jobs_are_submitted_than_fit(project, site, jobs):
    entries = {f"run{n}": {"schedule": "single", "tau": 1.0, "reseed": n} for n in range(4)}
    runs = [f"rl@{name}-0" for name in entries]
    project.set(SLURM | {"methods": entries, "method": "run0", "launch.jobs": jobs, "rl.epochs": 1})
    with cluster(site) as variables:
        project.environment |= variables
        most = 0
        with project.start("guesswhat", "run", *runs) as launcher:
            while launcher.poll() is None:
                most = max(most, len(project.run("squeue", "--array", "--noheader").splitlines()))
                time.sleep(0.5)
    assert launcher.returncode == 0, launcher.printed()
    assert (most, sum(map(int, re.findall(r"Submitted (\d+)", launcher.printed())))) == (2, 4)
    assert ("the site's limit on submitted jobs" in launcher.printed()) == bool(site)


def test_the_nodes_need_no_network_for_the_backbone(slurm, tmp_path):
    (tmp_path / "project").mkdir()
    changes = {"features.backbone": "resnet18.a1_in1k", "data.scenes": 40, "launch.cpus": 1}
    project = Project.create(tmp_path / "project", ONE_METHOD | SLURM | changes)
    project.environment |= slurm | {"HF_HUB_CACHE": str(tmp_path / "hub")}
    assert "are here" in project.run("guesswhat", "run", "--fetch")
    project.environment["HF_HUB_OFFLINE"] = "1"
    project.run("guesswhat", "run")
    assert project.json("data/agent/agent.json")["features"]["backbone"] == "resnet18.a1_in1k"
