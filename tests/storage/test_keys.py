"""Which edits change which jobs' keys. No job is run."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from guesswhat.config.params import load_params
from guesswhat.config.settings import SingleSettings
from guesswhat.jobs.attempt import present_key_calculator
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys import code
from guesswhat.storage.keys.job import all_jobs
from guesswhat.storage.keys.origin import hashable_settings
from guesswhat.storage.keys.recipes import plan
from guesswhat.storage.keys.syntax import read_module
from tests.support.imports import ROOT, direct_imports
from tests.support.project import EDIT, METHODS, set_params

SETTINGS = "guesswhat/config/settings.py"
RUNS = {f"rl@{method}" for method in METHODS}
SCORES = {"supervised", *(f"score@{method}" for method in METHODS)}
PRINT_KEYS = """
from guesswhat.config.params import load_params
from guesswhat.storage.keys.job import all_jobs
from guesswhat.jobs.attempt import present_key_calculator
from guesswhat.storage.keys.recipes import plan

params = load_params()
keys = present_key_calculator()
for job, recipe in plan(params, all_jobs(params)).items():
    print(job._replace(seed=None).name, keys.origin(job, recipe).key)
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for name in ("guesswhat", "stages", "plugins"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "params.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)


def keys():
    """Return each job's key, apart from its inputs, so that only the jobs that an edit reaches differ."""
    params = load_params()
    snapshot = present_key_calculator()
    recipes = plan(params, all_jobs(params))
    return {job._replace(seed=None).name: snapshot.origin(job, recipe).key for job, recipe in recipes.items()}


def keys_from_the_copys_own_code():
    """Return the keys as a new process computes them, which imports the edited copy of the library."""
    printed = subprocess.check_output([sys.executable, "-B", "-c", PRINT_KEYS], text=True)
    return dict(line.split() for line in printed.splitlines())


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


def substitute(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, Path(file).read_text(), count=1)
    assert count == 1
    Path(file).write_text(text)


def edit_function(file, name):
    """Add a statement to the function or method of this name."""
    tree = ast.parse(Path(file).read_text())
    [function] = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == name]
    function.body += ast.parse(EDIT).body
    Path(file).write_text(ast.unparse(tree))


def append(file, text=EDIT):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    with Path(file).open("a") as opened:
        opened.write(text)


def test_the_manifest_lists_the_code_as_it_is():
    listed = read_json(code.MANIFEST, "manifest")["hashes"]
    assert listed == code.manifest_of(ROOT), "run `make manifest`"


def test_a_hash_ignores_comments_docstrings_and_layout_and_is_the_same_under_every_python():
    pinned = "dcb7c8252ebf9b40"  # Python 3.11, 3.12, 3.13 and 3.14 all give this
    source = 'def f(x, *, y=1):\n    """Text."""\n    return f"{x!r:>{y}} é" if x else [b"", 1.0]\n'
    same = "def f(x,\n      *, y=1):  # a comment\n\n    return (f'{x!r:>{y}} é' if x else [b'', 1.])\n"
    assert read_module(source.encode()).hash == read_module(same.encode()).hash == pinned
    for old, new in (("1.0", "1"), ('b""', '""'), ("!r", "!s"), ("*, ", "")):
        assert read_module(source.replace(old, new).encode()).hash != pinned


@pytest.mark.parametrize(
    ("file", "jobs"),
    [
        ("guesswhat/training/policy_gradient.py", RUNS),
        ("stages/rl.py", RUNS),
        ("guesswhat/training/planner.py", {"learn@planner"}),
        ("guesswhat/evaluation/scoring.py", SCORES | {"questioner@planner"}),
        ("guesswhat/data/images/extraction.py", {"features", "objects", "detect", "agent"}),
        ("guesswhat/report/tables.py", set()),
        ("guesswhat/jobs/make.py", set()),
        ("guesswhat/play/server.py", set()),
    ],
)
def test_an_edit_changes_the_keys_of_just_the_jobs_that_import_the_file(checkout, file, jobs):
    before = keys()
    append(file, "# A comment.\n")
    assert keys() == before
    append(file)
    assert changed(before, keys()) == jobs


def assert_retrains_but_keeps_the_features(keys_before):
    jobs = changed(keys_before, keys_from_the_copys_own_code())
    assert "rl@reinforce" in jobs
    assert jobs.isdisjoint({"download", "prepare", "backbone", "features"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "function"),
    [
        ("guesswhat/storage/curve.py", "merit"),
        (SETTINGS, "shifted_seed"),
        (SETTINGS, "rl_settings_of"),
        (SETTINGS, "has_reward"),  # a property
    ],
)
def test_an_edit_to_a_function_that_training_uses_retrains_but_keeps_the_features(checkout, file, function):
    before = keys()
    edit_function(file, function)
    assert_retrains_but_keeps_the_features(before)


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "default"), [("entropy_bonus", 1.0), ("guesser_steps", 2)])
def test_an_edit_to_a_default_retrains_but_keeps_the_features(checkout, setting, default):
    """The first of these defaults is 0, which is left out of keys, and the second is 1."""
    before = keys()
    substitute(SETTINGS, rf"( {setting}: \w+ = optional)\([\d.]+\)", rf"\1({default})")
    assert_retrains_but_keeps_the_features(before)


@pytest.mark.slow
def test_a_new_setting_that_is_switched_off_changes_no_key(checkout):
    before = keys()
    added = "    decay: Amount = optional(0.0)\n    warm_up: Count | None = optional(None)\n"
    substitute(SETTINGS, r"(    clamp_guesser: bool = )", rf"{added}\1")
    assert changed(before, keys_from_the_copys_own_code()) == set()


def test_settings_that_mean_different_things_are_recorded_differently():
    entries = [SingleSettings(oracle_noise=noise) for noise in (None, 0.0)]
    values = None, False, 0, {"a": 1, "b": 2}, {"b": 2, "a": 1}
    entries += [SingleSettings(arguments={"mine": value}) for value in values]
    assert len({json.dumps(hashable_settings(entry), sort_keys=True) for entry in entries}) == len(entries)


@pytest.mark.parametrize(
    ("changes", "jobs"),
    [
        ({"rl.lr": 0.1}, RUNS - {"rl@plus"} | {"agent"}),
        ({"methods.dynamic.tau_max": 2}, {"rl@dynamic"}),
        ({"methods.single.rl": {"lr": 0.0003}, "methods.parallel.plays": 1}, set()),
        ({"evaluate.beam": 2}, SCORES | {"questioner@planner", "agent"}),
        ({"data.label": "Mine", "device": "cpu", "launch.jobs": 1, "features.batch_size": 1}, {"agent"}),
        ({"data.min_word_count": 1}, {"prepare"}),
        ({"features.normalize": False}, {"features"}),
        ({"features.detector": "other/detector", "download.folder": "elsewhere"}, {"agent"}),
    ],
)
def test_a_setting_changes_the_keys_of_just_the_jobs_whose_resolved_values_it_changes(
    checkout, changes, jobs
):
    before = keys()
    set_params(Path("params.yaml"), changes)
    assert changed(before, keys()) == jobs


def test_a_plug_in_counts_with_all_that_it_imports_and_reads(checkout, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "words.txt"
    sources = {
        "plugins/mine.py": "from .near import f\ndef loss():\n    from plugins.parts import deep\n",
        "plugins/near.py": "import helper\nimport sibling\nfrom guesswhat.evaluation import keywords\n",
        "plugins/sibling.py": "",
        "plugins/parts/__init__.py": "",
        "plugins/parts/deep.py": "from .. import far\n",
        "plugins/far.py": "",
        "helper.py": "from tools.text import g\n",
        "tools/text.py": "",
        "plugins/prompts/first.txt": "",
        "prompt.md": "",
        str(outside): "",
        "guesswhat/evaluation/keywords.py": "",
    }
    for file, source in sources.items():
        append(file, source)
    arguments = {"prompt": "prompt.md", "more": [{"words": str(outside)}], "title": "x" * 5000}
    entry = {"schedule": "single", "tau": 1, "loss": "plugins.mine:loss"} | arguments
    set_params(Path("params.yaml"), {"methods.mine": entry})
    for file in sources:
        before = keys()
        append(file)
        assert changed(before, keys()) == {"rl@mine"}, file
    before = keys()
    for file in ("plugins/unused.py", "plugins/.mine.py.swp", "plugins/__pycache__/a.pyc", "notes.md"):
        append(file)
    append("plugins/mine.py", "# A comment.\n")
    assert keys() == before
    append("plugins/mine.py", '"""A docstring, which could be a prompt."""\n')
    assert changed(before, keys()) == {"rl@mine"}


def test_a_models_plug_in_is_in_the_keys_of_all_the_jobs_that_run_that_model(checkout):
    append("plugins/bag.py")
    set_params(Path("params.yaml"), {"guesser.model": "plugins.bag:Bag"})
    before = keys()
    append("plugins/bag.py")
    with_own_guesser = {"rl@plus", "score@plus"}
    assert changed(before, keys()) == {"guesser", "agent"} | (RUNS | SCORES) - with_own_guesser


def test_two_entries_with_the_same_settings_share_their_runs(checkout):
    set_params(Path("params.yaml"), {"methods.renamed": {"schedule": "single", "tau": 1}})
    assert keys()["rl@renamed"] == keys()["rl@reinforce"] != keys()["rl@single"]


def test_no_job_is_handed_params_yaml():
    """It could read a setting that is not in its key. Only `Project.open`, which no job calls, loads it."""
    params = load_params(ROOT / "params.yaml")
    scripts = {job.script for job in all_jobs(params)}
    files = {file for script in scripts for file in code.Sources(ROOT).files(script, [])}
    readers = {file for file in files if "guesswhat.config.params" in direct_imports(file)}
    assert readers == {"guesswhat/agent/project.py"}
