"""`guesswhat tune`: make the trials a project's entries, have `guesswhat run` train them, and choose."""

import copy
import io
import math
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path
from statistics import fmean
from typing import Any

import click
from ruamel.yaml import YAML

from guesswhat.analysis import tuning
from guesswhat.analysis.tuning import Trial
from guesswhat.cli.scaffold import start_repository
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params, parse_params
from guesswhat.config.settings import rate_to_tune
from guesswhat.config.yamlfile import read_yaml
from guesswhat.data.provenance.published import describe_data
from guesswhat.jobs import commands, dvc
from guesswhat.jobs.checks import check_files
from guesswhat.jobs.entries import TASKS, load_entries
from guesswhat.jobs.origins import plugin_hashes
from guesswhat.jobs.shipped import PACKAGE
from guesswhat.jobs.tasks import Task
from guesswhat.storage.curve import Curve, merit
from guesswhat.storage.formats import read_json, replacing
from guesswhat.storage.origin import files_of, stamp_of
from guesswhat.storage.params_writer import write_params
from guesswhat.studies.trials import Scores, write_trials

_PLOT = paths.REPORTS / "tuning.png"
_COPIED = "dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/config.local", "stages", "plugins"
_DIVERGED = "the loss is not finite", "the weights are not finite"
_NOT_FOR_TRIALS = "launch", "device", "workers"  # they change no result


def tune_project(jobs: int | None, dry_run: bool) -> None:
    params, (content, trials) = load_params(), _plan()
    check_files(params)
    if shared := sorted(set(params.seeds) & set(params.tune.seeds)):
        raise GuessWhatError(f"{paths.PARAMS}: tune.seeds: {shared[0]} is among `seeds`; tune on other seeds")
    count = len(next(iter(trials.values())))
    runs = count * len(trials) * len(params.tune.seeds)
    click.echo(
        f"{count} trials for each of {len(trials)} entries, with the seeds {params.tune.seeds}: {runs} runs"
    )
    for entry in _frozen(params):
        click.echo(f"{entry} is not tuned, because both of its players are frozen")
    if dry_run:
        for entry, own in trials.items():
            click.echo(f"{entry}: {'; '.join(tuning.worded(params, trial) for trial in own)}")
        return
    plugins = plugin_hashes(params)
    _write_project(content, (file for own in plugins.values() for file in own))
    diverged = _train(jobs)
    if (_decisive(_plan()[0]), plugin_hashes(load_params())) != (_decisive(content), plugins):
        raise GuessWhatError("params.yaml or a plug-in changed meanwhile; run `guesswhat tune` again")

    def score(trial: Trial, seed: int) -> float:
        is_lost = Task("rl", trial.name, seed).name in diverged
        return -math.inf if is_lost else merit(Curve.load(paths.TUNE / paths.run(trial.name, seed)).best)

    scores = {
        each: [score(each, seed) for seed in params.tune.seeds] for own in trials.values() for each in own
    }
    chosen = {entry: max(own, key=lambda trial: fmean(scores[trial])) for entry, own in trials.items()}
    data = describe_data(
        read_json(paths.TUNE / paths.SUMMARY, "summary"), params.data.label, params.game.oracle_noise
    )
    write_trials(params, scores, chosen, data, _PLOT)
    _tell(params, scores, chosen, trials)
    for change in _write_choices(chosen, trials):
        click.echo(change)
    click.echo(f"params.yaml holds the choices, and {_PLOT} shows the trials. Next: guesswhat run")


def _plan() -> tuple[dict[str, Any], dict[str, list[Trial]]]:
    """Return the params.yaml of the trials' project, and each entry's trials."""
    params = parse_params(content := read_yaml(paths.PARAMS))
    untuned = {*_frozen(params), *tuning.followers(params)}
    tuned = [entry for entry in params.methods if entry not in untuned]
    if not tuned:
        raise GuessWhatError(
            f"{paths.PARAMS}: every entry of `methods` freezes both players; none can be tuned"
        )
    trials, methods = {entry: tuning.trials_of(params, entry) for entry in tuned}, {}
    for trial in (trial for own in trials.values() for trial in own):
        methods[trial.name] = copy.deepcopy(content["methods"][trial.entry])
        _set(methods[trial.name], params, trial)
    content |= {"methods": methods, "method": next(iter(methods)), "seeds": params.tune.seeds}
    content["data"]["label"] = None
    return content | {"questioners": {}, "report": {"samples": 1, "seed": 0}}, trials


def _frozen(params: Params) -> list[str]:
    """Return the entries in which neither QGen nor the Guesser learns."""
    return [entry for entry, method in params.methods.items() if not rate_to_tune(method, params.rl)]


def _decisive(content: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in content.items() if key not in _NOT_FOR_TRIALS}


def _set(entry: dict[str, Any], params: Params, trial: Trial) -> None:
    """Give an entry of params.yaml the trial's values."""
    entry.update(tuning.own_values(params, trial))
    entry["rl"] = (entry.get("rl") or {}) | {tuning.rate_key(params, trial.entry): trial.rate}


def _write_project(content: dict[str, Any], plugins: Iterable[str]) -> None:
    """It shares this project's cache, so neither computes the image vectors that the other has."""
    home, cache = Path.cwd(), dvc.call("cache", "dir").strip()
    if not (paths.TUNE / ".dvc").exists():
        start_repository(paths.TUNE)
    own = (Path(name) for name in plugins if not Path(name).is_absolute() and ".." not in Path(name).parts)
    files = {file: file.read_bytes() for part in (*map(Path, _COPIED), *own) for file in files_of(part)}
    files.pop(paths.TOKEN, None)
    YAML().dump(content, text := io.BytesIO())
    files[paths.PARAMS] = text.getvalue()

    def write(*names: Path) -> None:
        for file in names:
            if not file.exists() or file.read_bytes() != files[file]:  # Slurm's jobs may still be at work
                with replacing(file) as scratch:
                    scratch.write_bytes(files[file])

    with chdir(paths.TUNE):
        write(*(file for file in files if file.parts[0] == ".dvc" or not file.exists()))
        dvc.call("cache", "dir", "--local", str(home / cache))
        with commands.only_launcher():
            write(*(file for file in files if file.parts[0] != ".dvc"))
            (link := Path("guesswhat")).unlink(missing_ok=True)
            link.symlink_to(PACKAGE, target_is_directory=True)


def _train(jobs: int | None) -> set[str]:
    """Return the runs that diverged. Only `rl` is asked for, so no test game is played."""
    command = [sys.executable, "-m", "stages.launch", "rl", *["--jobs", str(jobs)] * bool(jobs)]
    # As in a queued experiment, the user's paths are then read from this folder.
    environment = os.environ | {"DVC_ROOT": str(Path.cwd()), "DVC_EXP_NAME": "tune"}
    before = _launched()
    with subprocess.Popen(command, cwd=paths.TUNE, env=environment) as launcher:
        signal.signal(signal.SIGINT, lambda *_: None)  # the launcher hears it too, and says where it stopped
        signal.signal(signal.SIGTERM, lambda *_: launcher.terminate())
    if not launcher.returncode:
        return set()
    with chdir(paths.TUNE):
        runs = [own for own in load_entries().values() if own.task.stage == "rl" and own.state != "done"]
    diverged = {own.task.name for own in runs if any(words in own.failure for words in _DIVERGED)}
    if launcher.returncode != 1 or _launched() == before or not 0 < len(diverged) == len(runs):
        sys.exit(abs(launcher.returncode))  # it has said why
    click.echo("Those runs diverged, so their trials are not chosen")
    return diverged


def _launched() -> list[tuple[int, ...]]:
    return [stamp_of(file) for file in files_of(paths.TUNE / TASKS)]


def _tell(params: Params, scores: Scores, chosen: dict[str, Trial], trials: dict[str, list[Trial]]) -> None:
    for entry, best in chosen.items():
        if math.isinf(score := fmean(scores[best])):
            raise GuessWhatError(f"{entry}: every trial diverged; list lower rates in tune.lr")
        click.echo(f"{entry}: {tuning.worded(params, best)}; {score:.2f} on validation")
        for field, end in tuning.edges(best, trials[entry]).items():
            key = "lr" if field == "rate" else tuning.own_setting(params, entry)
            warning = f"{entry} is best at the {end} value of tune.{key}; a better one may lie beyond it"
            click.echo(f"Warning: {warning}", err=True)


def _write_choices(chosen: dict[str, Trial], trials: dict[str, list[Trial]]) -> list[str]:
    """Write each entry's best trial into params.yaml with a record of its tuning, and return the changes."""
    content = read_yaml(paths.PARAMS)
    params = parse_params(content)
    tuned_as = {entry: entry for entry in chosen}  # for each entry, the one whose trials decide its values
    if "reinforce" in chosen:
        tuned_as |= dict.fromkeys(tuning.followers(params), "reinforce")
    for entry, tried in tuned_as.items():
        _set(content["methods"][entry], params, chosen[tried]._replace(entry=entry))
    tuned_params = parse_params(content)
    content["report"]["tuned"] = {
        entry: {
            "trials": len(trials[tried]),
            "seeds": list(params.tune.seeds),
            "at_edge": bool(tuning.edges(chosen[tried], trials[tried])),
            "settings": tuning.fingerprint(tuned_params, entry),
        }
        for entry, tried in tuned_as.items()
    }
    return write_params(paths.PARAMS, content)
