"""The record of what a report was made from, in reports/origin.json, and the check against it."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_stored_params
from guesswhat.storage.hashing import digest
from guesswhat.storage.keys.code import RESULTS_VERSION
from guesswhat.storage.keys.current import Keys
from guesswhat.storage.keys.job import Job, scorings
from guesswhat.storage.keys.origin import Origin, differing, recorded
from guesswhat.storage.keys.recipes import plan

log = logging.getLogger(__name__)

_PLAYED = paths.EVALUATION / "played"
_MOST_NAMED = 6


def _jobs_of_one_seed(params: Params) -> list[Job]:
    """The other seeds' jobs have the same settings and code."""
    return [job for job in scorings(params) if job.seed == min(params.seeds)]


def _settings(params: Params) -> dict[str, Any]:
    recipes = plan(params, _jobs_of_one_seed(params))
    settings = {job.name: recorded(recipe.settings) for job, recipe in recipes.items()}
    return {"seeds": sorted(params.seeds)} | settings


def report_origin(params: Params, keys: Keys) -> Origin:
    """Return what a report of these settings is made from.

    Its `inputs` hold, for each method, the hash that a record of tuning is compared with.
    """
    origin = keys.combined_origin(params, _jobs_of_one_seed(params))
    inputs = {name: keys.inputs_hash(params, name) for name in params.methods}
    played = digest(keys.sources.project / _PLAYED)
    return replace(origin, settings=_settings(params), inputs=inputs, output=played)


def other_settings(origin: Origin, params: Params) -> list[str]:
    """Name the settings that decide a score, and that differ from those of this report."""
    return list(differing(origin.settings, _settings(params)))


def check_report(folder: Path, is_project: bool) -> Mapping[str, str] | None:
    """Raise an error if the report in this folder is not of the params.yaml beside it.

    In a project, the code, the plug-ins and the played games must fit too. Return the record's `inputs`.
    """
    origin = Origin.load(folder / paths.REPORT_ORIGIN)
    if origin is None or not (folder / paths.PARAMS).exists():
        message = "%s: cannot be checked against params.yaml, for lack of a %s from release 0.2 or later"
        log.warning(message, folder / paths.REPORTS, paths.REPORT_ORIGIN)
        return None
    params = load_stored_params(folder)
    found = other_settings(origin, params)
    if is_project and not found:
        now = Keys(folder, fingerprint=None).combined_origin(params, _jobs_of_one_seed(params))
        found += differing(origin.plugins, now.plugins)
        code = list(differing(origin.code, now.code))
        found += [name for name in code if not name.endswith(RESULTS_VERSION)]
        if code and not found:  # what a release has stored opens in every later one
            log.warning("%s: comes from another release of guesswhat", folder / paths.REPORTS)
        if (folder / _PLAYED).exists() and digest(folder / _PLAYED) != origin.output:
            found.append(_PLAYED.as_posix())
    if found:
        advice = "`guesswhat run` writes it again" if is_project else "Copy the params.yaml that made it"
        raise GuessWhatError(
            f"{folder / paths.REPORTS}: was not made from the present settings and code. It differs in "
            f"{', '.join(found[:_MOST_NAMED])}. {advice}"
        )
    return origin.inputs
