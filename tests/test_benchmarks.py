"""The benchmarks run, on shrunken work. No test here looks at a speed."""

import json
import os
import re
import subprocess
import sys

import pytest
import torch

from benchmarks import gpu, oracle_names, ppo
from benchmarks.selfplay import count_flops
from benchmarks.workload import Workload
from guesswhat.config.presets import preset_values
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.models.kernels import Affine
from tests.support.imports import ROOT
from tests.support.project import Project

# As on a machine that has torch and little else.
MISSING = ["dvc", "pydantic", "msgspec", "gymnasium", "ruamel", "tabulate"]
BARE = f"import sys, runpy; sys.modules.update(dict.fromkeys({MISSING}))"


def run(module, *arguments, prelude="import runpy"):
    code = f"{prelude}; runpy.run_module('{module}', run_name='__main__', alter_sys=True)"
    env = os.environ | {"OMP_NUM_THREADS": "1"}  # threads that share cores with other tests mostly wait
    return subprocess.check_output([sys.executable, "-c", code, *arguments], cwd=ROOT, env=env, text=True)


def test_the_scripted_questions_are_as_long_as_peoples():
    words = Workload().script(torch.zeros(2000).long()).words
    assert (words != PAD).sum(2).float().mean() == pytest.approx(374_366 / 66_542, abs=0.05)
    assert (words == MARK).sum(2).unique().tolist() == [1]


def test_the_arithmetic_counts_the_engines_products():
    x, weight, out = torch.ones(2, 512), torch.ones(1025, 512), torch.ones(2, 1025)
    assert count_flops(lambda: Affine(weight)(out, x, out)) == 2 * 2 * 512 * 1025


def test_ppo_is_timed_against_reinforce():
    result = ppo.measure(Workload(shrink=32))
    assert result.keys() == {"reinforce", "ppo", "ratio"}
    assert min(result.values()) > 0


@pytest.mark.slow
def test_selfplay_prints_one_json_object(tmp_path):
    (tmp_path / "questions.txt").write_text("is it a cat ?\n" + "very " * 20 + "long ?\n")
    result = json.loads(
        run(
            "benchmarks.selfplay",
            "--json",
            "--shrink=32",
            f"--questions={tmp_path}/questions.txt",
            prelude=BARE,
        )
    )
    assert result["plain_games_per_s"] == 2 / min(result["step_s"]["padded"], result["step_s"]["packed"])
    assert result["games_per_s"] == 2 / result["step_s"]["engine"]


@pytest.mark.slow
def test_the_gpu_benchmark_and_tests_run_on_a_bare_machine():
    result = json.loads(run("benchmarks.gpu", "--device=cpu", "--shrink=32", "--part=curves", prelude=BARE))
    assert [len(curve) for curve in result["curves"].values()] == [4, 4, 4, 4]

    listed = re.findall(r"tests/[\w/]+(?:\.py)?", (ROOT / "Makefile").read_text().partition("GPU_TESTS")[2])
    collect = ("--collect-only", "--quiet", "-m", "gpu")
    bare, everything = run("pytest", *collect, *listed, prelude=BARE), run("pytest", *collect)
    assert sorted(re.findall(r".*::.*", bare)) == sorted(re.findall(r".*::.*", everything)) != []


@pytest.mark.slow
@pytest.mark.full
def test_every_part_of_the_gpu_benchmark_gives_its_figures():
    result = json.loads(run("benchmarks.gpu", "--device=cpu", "--shrink=32", "tests/test_tempering.py"))
    four_runs_s = 80 * (731 * result["step_ms"]["four at once"] / 1000 + 4 * result["validation_s"])
    assert result["projected_minutes_at_once"] == pytest.approx(four_runs_s / 60)
    assert (result["curves"], result["failures"]) == (result["cpu_curves"], {})
    assert "deselected" in result["tests"]


def test_a_part_that_crashes_or_hangs_or_disagrees_leaves_the_other_figures(monkeypatch):
    timed = {"uncaptured_step_ms": {"reinforce": 100, "parallel": 200}, "validation_s": 3}
    programs = {
        "uncaptured": f"print({json.dumps(timed)!r})",
        "captured": "raise RuntimeError('operation failed during capture')",
        "memory": "import time; time.sleep(99)",
        "curves": "import json, sys; print(json.dumps({'curves': {'qgen': [len(sys.argv[1])], 'rl': [50]}}))",
    }
    start = gpu.PartRunner.run
    monkeypatch.setattr(gpu, "PART_SECONDS", 2)
    monkeypatch.setattr(
        gpu.PartRunner,
        "run",
        lambda self, name, _, limit: start(
            self, name, ["-c", programs[name.split()[0]], name.split()[-1]], limit
        ),
    )
    result = gpu.measure_all("cuda", 1, [])
    assert result["projected_minutes_uncaptured"] == pytest.approx(80 * (731 * 0.5 + 12) / 60)
    assert result["failures"].pop("captured on cuda").endswith("operation failed during capture")
    assert result["failures"] == {
        "memory on cuda": "not done within 2 s",
        "curves": "these are too far from the CPU's: qgen",
    }


@pytest.mark.slow
@pytest.mark.full
def test_the_whole_table_is_printed():
    assert len(re.findall(r"^\| .* \| \d", run("benchmarks.table", "--shrink=32"), re.MULTILINE)) == 5


@pytest.mark.full
def test_the_environments_benchmark_runs(warm):
    result = json.loads(run("benchmarks.environment", str(warm.folder), "--games=20"))
    assert min(result.values()) > 0


@pytest.mark.slow
@pytest.mark.full
def test_absent_questions_bring_the_oracles_errors_on_names_under_one_percent(real_data, tmp_path):
    oracle = {".".join(key): value for key, value in preset_values("demo").items() if key[0] == "oracle"}
    photos = {"data.source": "coco", "data.path": str(real_data / "coco")}  # with COCO's 80 categories
    project = Project.create(tmp_path / "project", oracle | photos)
    errors = {}
    for absent in (False, True):
        project.set({"data.absent_questions": absent})
        project.finished_by("oracle@0")
        errors[absent] = oracle_names.measure(project.folder).loc[0]
    assert errors[True].max() < 1 < errors[False].max()
