"""`guesswhat tune`: make the trials' runs, and write the best trial of each entry into params.yaml."""

import copy
import math
import os
from statistics import fmean
from typing import Any

import click

from guesswhat.config import paths
from guesswhat.config.checks import check_files, refuse_keyless_results
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params, parse_params
from guesswhat.config.params_writer import write_params
from guesswhat.config.settings import rate_to_tune
from guesswhat.config.yamlfile import read_yaml
from guesswhat.data.published import describe_data
from guesswhat.evaluation import tuning
from guesswhat.evaluation.tuning import Trial
from guesswhat.jobs import commands
from guesswhat.jobs.attempt import Progress, present_keys
from guesswhat.jobs.make import JobsFailed, make
from guesswhat.report.tuning import Scores, write_trials
from guesswhat.storage.curve import Curve, merit
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.current import settings_hash
from guesswhat.storage.keys.job import PREPARE, Job, all_jobs
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.workspace import project_store
from guesswhat.storage.store import OUTPUT, TUNING

_PLOT = paths.REPORTS / "tuning.png"
_DIVERGED = "the loss is not finite", "the weights are not finite"


def tune_project(at_once: int | None, dry_run: bool) -> None:
    params = load_params()
    content, trials = _plan()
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
        for entry, grid in trials.items():
            click.echo(f"{entry}: {'; '.join(tuning.worded(params, trial) for trial in grid)}")
        return

    refuse_keyless_results()
    with commands.only_launcher():
        began = _origin_of_trials(content)
        progress = _train(parse_params(content), at_once)
    if changed := began.differences(_origin_of_trials(_plan()[0])):
        raise GuessWhatError(f"{changed[0]} changed meanwhile; run `guesswhat tune` again")
    store = project_store()
    keys = {job: each.attempt.origin.key for job, each in progress.items() if each.attempt}
    store.replace_claim(TUNING, keys.values())  # the trials of an earlier tuning may now be cleaned away

    def score(trial: Trial, seed: int) -> float:
        job = Job("rl", trial.name, seed)
        if progress[job].state == "failed":
            return -math.inf
        return merit(Curve.load(store.result(keys[job]) / OUTPUT).best)

    every_trial = [trial for grid in trials.values() for trial in grid]
    scores = {trial: [score(trial, seed) for seed in params.tune.seeds] for trial in every_trial}
    chosen = {entry: max(grid, key=lambda trial: fmean(scores[trial])) for entry, grid in trials.items()}
    summary = read_json(store.result(keys[PREPARE]) / OUTPUT / paths.SUMMARY.name, "summary")
    data = describe_data(summary, params.data.label, params.game.oracle_noise)
    write_trials(params, scores, chosen, data, _PLOT)
    _tell(params, scores, chosen, trials)
    for change in _write_choices(chosen, trials):
        click.echo(change)
    click.echo(f"params.yaml holds the choices, and {_PLOT} shows the trials. Next: guesswhat run")


def _runs(params: Params) -> list[Job]:
    """Only the runs are made, and not their scoring, so no test game is played."""
    return [job for job in all_jobs(params) if job.kind == "rl"]


def _origin_of_trials(content: dict[str, Any]) -> Origin:
    params = parse_params(content)
    return present_keys().combined_origin(params, _runs(params))


def _train(params: Params, at_once: int | None) -> dict[Job, Progress]:
    """Make the trials' runs. A run that diverges loses its trial; any other failure ends the tuning."""
    os.environ["DVC_EXP_NAME"] = "tune"  # as an experiment's, their curves and Slurm's jobs are kept apart
    try:
        return make(params, _runs(params), at_once=at_once, is_tuning=True)
    except JobsFailed as error:
        failed = [each for each in error.progress.values() if each.state == "failed"]
        for each in failed:
            if each.job.kind != "rl" or not any(words in each.failure for words in _DIVERGED):
                raise
        click.echo(f"{len(failed)} runs diverged, so their trials are not chosen")
        return error.progress


def _plan() -> tuple[dict[str, Any], dict[str, list[Trial]]]:
    """Return the content of a params.yaml whose entries are the trials, and each entry's trials."""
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
    return content | {"questioners": {}, "report": {"samples": 1, "seed": 0}}, trials


def _frozen(params: Params) -> list[str]:
    """Return the entries in which neither QGen nor the Guesser learns."""
    return [entry for entry, method in params.methods.items() if not rate_to_tune(method, params.rl)]


def _set(entry: dict[str, Any], params: Params, trial: Trial) -> None:
    """Give an entry of params.yaml the trial's values."""
    entry.update(tuning.own_values(params, trial))
    entry["rl"] = (entry.get("rl") or {}) | {tuning.rate_key(params, trial.entry): trial.rate}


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
    keys = present_keys()
    content["report"]["tuned"] = {
        entry: {
            "trials": len(trials[tried]),
            "seeds": list(params.tune.seeds),
            "at_edge": bool(tuning.edges(chosen[tried], trials[tried])),
            "settings": settings_hash(tuned_params, Job("rl", entry, params.tune.seeds[0])),
            "inputs": keys.inputs_hash(tuned_params, entry),
        }
        for entry, tried in tuned_as.items()
    }
    return write_params(paths.PARAMS, content)
