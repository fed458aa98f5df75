"""`guesswhat tune`: try a grid of settings for each method, and write the best into params.yaml.

An *entry* is one method under `methods` in params.yaml. A *trial* is an entry with one point of the grid
under `tune`: a learning rate, and for some entries also a second setting, such as a temperature. Each trial
is trained once with each seed in `tune.seeds`, and the trial with the best mean validation score is chosen.

Trials need no machinery of their own. They are written as the entries of a second params.yaml, which exists
only in memory, and its RL runs are made like those of any project. So an interrupted tuning resumes, and the
*store* of results under data/ serves every run that has been made before.
"""

import copy
import math
import os
from statistics import fmean
from typing import Any, NamedTuple

import click

from guesswhat.config import paths
from guesswhat.config.checks import check_files, refuse_keyless_results
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params, parse_params
from guesswhat.config.params_writer import write_params
from guesswhat.config.settings import learning_rate_to_tune
from guesswhat.config.yamlfile import read_yaml
from guesswhat.data.published import describe_data
from guesswhat.evaluation import tuning
from guesswhat.evaluation.tuning import Trial
from guesswhat.jobs import commands
from guesswhat.jobs.attempt import present_key_calculator
from guesswhat.jobs.make import JobsFailed, make
from guesswhat.jobs.survey import JobProgress
from guesswhat.report.tuning import Scores, write_trials
from guesswhat.storage.curve import Curve, merit
from guesswhat.storage.formats import read_json
from guesswhat.storage.keys.current import settings_hash
from guesswhat.storage.keys.job import PREPARE, Job, all_jobs
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.workspace import project_store
from guesswhat.storage.store import OUTPUT, TUNING

_PLOT = paths.REPORTS / "tuning.png"  # the numbers go beside it, into tuning.csv
_DIVERGENCE_MESSAGES = ("the loss is not finite", "the weights are not finite")


class TuningPlan(NamedTuple):
    """What a tuning tries."""

    trials: dict[str, list[Trial]]  # by entry
    params_yaml: dict[str, Any]  # the content of a params.yaml whose entries are these trials


def tune_project(at_once: int | None, dry_run: bool) -> None:
    """Tune the project in the working folder, with at most `at_once` jobs at a time."""
    params = load_params()
    plan = plan_tuning()
    check_files(params)
    shared_seeds = set(params.seeds) & set(params.tune.seeds)
    if shared_seeds:  # choosing settings on the seeds that the report uses would bias its results upward
        seed = min(shared_seeds)
        raise GuessWhatError(f"{paths.PARAMS}: tune.seeds: {seed} is among `seeds`; tune on other seeds")
    _print_plan(params, plan, list_trials=dry_run)
    if dry_run:
        return

    refuse_keyless_results()  # the results of release 0.1 must be converted first

    # 1. Train. The *origin* records the settings, code and data behind the runs. If it has changed by the
    # end, the trials no longer describe the project, and their choices must not be written into params.yaml.
    with commands.launcher_lock():  # locks out any other command that starts jobs
        origin_before = _origin_of_runs(plan)
        progress = _train(plan, at_once)
    changes = origin_before.differences(_origin_of_runs(plan_tuning()))
    if changes:
        raise GuessWhatError(f"{changes[0]} changed meanwhile; run `guesswhat tune` again")

    # 2. Protect these results from `guesswhat clean`, in place of those of any earlier tuning. The store
    # knows each result by its *key*, the hash of its origin.
    store = project_store()
    keys = {job: state.attempt.origin.key for job, state in progress.items() if state.attempt}
    store.replace_claim(TUNING, keys.values())

    # 3. Choose each entry's best trial.
    scores: Scores = {}
    chosen = {}
    for entry, trials in plan.trials.items():
        for trial in trials:
            runs = [Job("rl", trial.name, seed) for seed in params.tune.seeds]
            scores[trial] = [_validation_score(progress[run]) for run in runs]
        chosen[entry] = max(trials, key=lambda trial: fmean(scores[trial]))

    # 4. Report. The plot comes first, so that it is there even if all of an entry's trials have diverged.
    summary = read_json(store.result(keys[PREPARE]) / OUTPUT / paths.SUMMARY.name, "summary")
    data_description = describe_data(summary, params.data.label, params.game.oracle_noise)
    write_trials(params, scores, chosen, data_description, _PLOT)
    for entry, best in chosen.items():
        best_score = fmean(scores[best])
        if math.isinf(best_score):
            raise GuessWhatError(f"{entry}: every trial diverged; list lower rates in tune.lr")
        click.echo(f"{entry}: {tuning.describe_trial(params, best)}; {best_score:.2f} on validation")
        _warn_of_edges(params, best, plan.trials[entry])
    for change in write_choices(chosen, plan.trials):
        click.echo(change)
    click.echo(f"params.yaml holds the choices, and {_PLOT} shows the trials. Next: guesswhat run")


def plan_tuning() -> TuningPlan:
    """Return the trials that the project's params.yaml asks for."""
    content = read_yaml(paths.PARAMS)
    params = parse_params(content)
    # A *follower* is an entry that repeats REINFORCE as a control. It gets no trials, because it must keep
    # the same learning rate as REINFORCE; `write_choices` copies that.
    untuned = {*_frozen_entries(params), *tuning.followers(params)}
    trials = {entry: tuning.trials_of(params, entry) for entry in params.methods if entry not in untuned}
    if not trials:
        raise GuessWhatError(
            f"{paths.PARAMS}: every entry of `methods` freezes both players; none can be tuned"
        )

    for entry in (params.tune.search or {}).keys() & untuned:
        raise GuessWhatError(f"{paths.PARAMS}: tune.search.{entry}: this entry gets no trials of its own")

    methods = {}
    for entry, trials_of_entry in trials.items():
        for trial in trials_of_entry:
            methods[trial.name] = copy.deepcopy(content["methods"][entry])
            _apply_trial(methods[trial.name], params, trial)
            epochs = tuning.shortened_epochs(params, entry)
            if epochs:
                methods[trial.name]["rl"]["epochs"] = epochs
            if tuning.searched_key(params, entry):
                _check_searched_value(content, entry, methods[trial.name])
    content["methods"] = methods
    content["seeds"] = params.tune.seeds
    # No RL run reads the next three settings. But they may name the original entries, which the trials have
    # replaced, and `parse_params` would refuse such names. So give them harmless values.
    content["method"] = next(iter(methods))
    content.get("tune", {}).pop("search", None)
    content["report"] = {"samples": 1, "seed": 0}
    return TuningPlan(trials, content)


def write_choices(chosen: dict[str, Trial], trials: dict[str, list[Trial]]) -> list[str]:
    """Write each entry's chosen trial into params.yaml, and return a line for each changed value.

    A record of each entry's tuning goes under `report.tuned`. Its hashes `settings` and `inputs` later tell
    the report whether the entry still has the settings, code and data that it was tuned with.
    """
    content = read_yaml(paths.PARAMS)
    params = parse_params(content)
    # Map each entry to the entry whose trials decide its values: itself, or REINFORCE for REINFORCE's reruns.
    tuned_by = {entry: entry for entry in chosen}
    if "reinforce" in chosen:
        for follower in tuning.followers(params):
            tuned_by[follower] = "reinforce"
    for entry, tried_entry in tuned_by.items():
        _apply_trial(content["methods"][entry], params, chosen[tried_entry])

    tuned_params = parse_params(content)
    keys = present_key_calculator()
    records = {}
    for entry, tried_entry in tuned_by.items():
        records[entry] = {
            "trials": len(trials[tried_entry]),
            "seeds": list(params.tune.seeds),
            "at_edge": bool(tuning.edges(chosen[tried_entry], trials[tried_entry])),
            "settings": settings_hash(tuned_params, Job("rl", entry, params.tune.seeds[0])),
            "inputs": keys.inputs_hash(tuned_params, entry),
        }
        epochs = tuning.shortened_epochs(params, tried_entry)
        if epochs:
            records[entry]["epochs"] = epochs
    content["report"]["tuned"] = records
    return write_params(paths.PARAMS, content)


def _frozen_entries(params: Params) -> list[str]:
    """Return the entries in which neither the questioner QGen nor the Guesser learns."""
    return [entry for entry, method in params.methods.items() if not learning_rate_to_tune(method, params.rl)]


def _apply_trial(entry_yaml: dict[str, Any], params: Params, trial: Trial) -> None:
    """Give an entry of params.yaml the trial's values, in place."""
    learning_rate_key = tuning.rate_key(params, trial.entry)  # `lr`, or `guesser_lr` if QGen is frozen
    values = tuning.second_setting_values(params, trial) | {f"rl.{learning_rate_key}": trial.learning_rate}
    for dotted_key, value in values.items():
        section, _, key = dotted_key.rpartition(".")
        if section:  # a new mapping, because YAML's aliases may share the present one with other entries
            present = entry_yaml.get(section)
            entry_yaml[section] = (present if isinstance(present, dict) else {}) | {key: value}
        else:
            entry_yaml[key] = value


def _check_searched_value(content: dict[str, Any], entry: str, trial_yaml: dict[str, Any]) -> None:
    """Raise an error if the entry lacks the key that `tune.search` names, or cannot take its value."""
    try:
        check_files(parse_params(content | {"methods": content["methods"] | {entry: trial_yaml}}))
    except GuessWhatError as error:
        raise GuessWhatError(f"{error}\nThis comes from a value under tune.search.{entry}") from error


def _print_plan(params: Params, plan: TuningPlan, list_trials: bool) -> None:
    """Print how much will be trained, which entries are left out, and optionally every trial."""
    entries = len(plan.trials)
    trials_per_entry = len(next(iter(plan.trials.values())))  # every entry has the same number
    seeds = params.tune.seeds
    runs = entries * trials_per_entry * len(seeds)
    click.echo(
        f"{trials_per_entry} trials for each of {entries} methods, with the seeds {seeds}, make {runs} runs"
    )
    for entry in _frozen_entries(params):
        click.echo(f"{entry} is not tuned, because both of its players are frozen")
    if list_trials:
        for entry, trials in plan.trials.items():
            descriptions = [tuning.describe_trial(params, trial) for trial in trials]
            click.echo(f"{entry}: {'; '.join(descriptions)}")


def _rl_runs(params: Params) -> list[Job]:
    """Return the RL runs without the jobs that score them, so that a tuning plays no test game."""
    return [job for job in all_jobs(params) if job.kind == "rl"]


def _origin_of_runs(plan: TuningPlan) -> Origin:
    """Return a record of the settings, code and data that the plan's runs would be made from now."""
    params = parse_params(plan.params_yaml)
    return present_key_calculator().combined_origin(params, _rl_runs(params))


def _train(plan: TuningPlan, at_once: int | None) -> dict[Job, JobProgress]:
    """Make the trials' runs, and return the state of each job. Raise any failure but a divergence."""
    params = parse_params(plan.params_yaml)
    # Pose as a DVC experiment, to keep these TensorBoard curves and Slurm jobs apart from the project's.
    os.environ["DVC_EXP_NAME"] = "tune"
    try:
        return make(params, _rl_runs(params), at_once=at_once, is_tuning=True)
    except JobsFailed as error:
        failed = [progress for progress in error.progress.values() if progress.state == "failed"]
        if not all(_has_diverged(progress) for progress in failed):
            raise
        click.echo(f"{len(failed)} runs diverged, so their trials are not chosen")
        return error.progress


def _has_diverged(progress: JobProgress) -> bool:
    return progress.job.kind == "rl" and any(message in progress.failure for message in _DIVERGENCE_MESSAGES)


def _validation_score(run: JobProgress) -> float:
    """Return the validation score of a run's best epoch, or minus infinity if the run diverged.

    The score is the success rate, or the mean reward if the method has a reward of its own.
    """
    if run.state == "failed":
        return -math.inf
    assert run.attempt  # a finished job always has one; it holds the job's key
    result = run.attempt.store.result(run.attempt.origin.key)
    return merit(Curve.load(result / OUTPUT).best)


def _warn_of_edges(params: Params, best: Trial, trials: list[Trial]) -> None:
    """Print a warning for each value of the best trial that is the lowest or the highest in the grid."""
    for field, end in tuning.edges(best, trials).items():  # `end` is "lowest" or "highest"
        second = tuning.second_setting(params, best.entry)
        key = second.listed_at if second and field == "second_value" else "tune.lr"
        warning = f"{best.entry} is best at the {end} value of {key}; a better one may lie beyond it"
        click.echo(f"Warning: {warning}", err=True)
