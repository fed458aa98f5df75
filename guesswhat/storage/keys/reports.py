"""Record what a report was made from, and check a report against that record.

The record is an `Origin` (origin.py), saved as reports/origin.json by the stage `pages`. It covers the
settings and the code of all the jobs (pretraining, RL, scoring and so on) behind the report's scores. Code
that reads a report's numbers calls `check_report` first, so that it never shows stale numbers.
"""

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
from guesswhat.storage.keys.current import KeyCalculator
from guesswhat.storage.keys.job import Job, scoring_jobs
from guesswhat.storage.keys.origin import Origin, differing_names, hashable_settings
from guesswhat.storage.keys.recipes import plan

log = logging.getLogger(__name__)

_PLAYED_GAMES = paths.EVALUATION / "played"
_MAX_DIFFERENCES_NAMED = 6


def report_origin(params: Params, keys: KeyCalculator) -> Origin:
    """Return what a report of these settings is made from.

    Two fields have another meaning than in a job's origin:

    - `inputs` holds, for each method, the hash of the code and the data behind its runs. The report compares
      it with the hash that `guesswhat tune` saved, to tell whether the tuned learning rate still applies.
    - `output` is the hash of the played test games.
    """
    return replace(
        keys.combined_origin(params, _scorings_of_one_seed(params)),
        settings=_settings_behind_scores(params),
        inputs={name: keys.inputs_hash(params, name) for name in params.methods},
        output=digest(keys.sources.project / _PLAYED_GAMES),
    )


def other_settings(origin: Origin, params: Params) -> list[str]:
    """Name the settings in which `params` differs from a report's origin, of those that affect a score."""
    return list(differing_names(origin.settings, _settings_behind_scores(params)))


def check_report(folder: Path, is_project: bool) -> Mapping[str, str] | None:
    """Raise an error unless the folder's reports/ were made from the folder's params.yaml.

    `is_project` says that the folder is a whole project, and not just a saved copy of reports/ and
    params.yaml. The code, the user's plug-ins and the played games must then be unchanged too.

    Return the origin's `inputs` (see `report_origin`). If the origin or params.yaml is missing, nothing can
    be checked, so warn and return None.
    """
    origin = Origin.load(folder / paths.REPORT_ORIGIN)
    if origin is None or not (folder / paths.PARAMS).exists():
        log.warning(
            "%s: cannot be checked against params.yaml, for lack of a %s from release 0.2 or later",
            folder / paths.REPORTS,
            paths.REPORT_ORIGIN,
        )
        return None
    params = load_stored_params(folder)
    differences = other_settings(origin, params)
    if is_project and not differences:
        differences = _changed_files(folder, origin, params)
    if differences:
        advice = "`guesswhat run` writes it again" if is_project else "Copy the params.yaml that made it"
        raise GuessWhatError(
            f"{folder / paths.REPORTS}: was not made from the present settings and code. It differs in "
            f"{', '.join(differences[:_MAX_DIFFERENCES_NAMED])}. {advice}"
        )
    return origin.inputs


def _changed_files(project: Path, origin: Origin, params: Params) -> list[str]:
    """Name the plug-ins, the source files and the played games that have changed since the report.

    A *results version* (versions.py) is the number that stands for our unedited code. It differs after some
    upgrades, which only draws a warning, because a report must open in every later release.
    """
    present = KeyCalculator(project, fingerprint=None).combined_origin(params, _scorings_of_one_seed(params))
    changed = list(differing_names(origin.plugins, present.plugins))
    changed_code = list(differing_names(origin.code, present.code))
    changed += [name for name in changed_code if not name.endswith(RESULTS_VERSION)]
    if changed_code and not changed:  # only results versions differ
        log.warning("%s: comes from another release of guesswhat", project / paths.REPORTS)
    played_games = project / _PLAYED_GAMES
    if played_games.exists() and digest(played_games) != origin.output:
        changed.append(_PLAYED_GAMES.as_posix())
    return changed


def _settings_behind_scores(params: Params) -> dict[str, Any]:
    """Return the list of seeds, and the settings of each job that one seed's scores depend on."""
    settings: dict[str, Any] = {"seeds": sorted(params.seeds)}
    for job, recipe in plan(params, _scorings_of_one_seed(params)).items():
        settings[job.name] = hashable_settings(recipe.settings)
    return settings


def _scorings_of_one_seed(params: Params) -> list[Job]:
    """Return the lowest seed's scoring jobs. The other seeds' jobs differ only in their seed."""
    return [job for job in scoring_jobs(params) if job.seed == min(params.seeds)]
