"""The stage `pages`: write the table of results, the verdicts on the paper's claims, plots and dialogues.

This script only loads what the earlier stages have stored, and guesswhat/report/build.py does the writing.
The script also saves the report's *origin*, a record of the settings and the code behind the report. Code
that reads the report later compares that record with the project, and so notices a stale report.
"""

from dataclasses import asdict

import click

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.presets import differences_from_paper
from guesswhat.data.detections import Detections
from guesswhat.data.sources.refetch import pictures_on_demand
from guesswhat.data.sources.source import Source
from guesswhat.jobs.attempt import present_key_calculator
from guesswhat.jobs.stage import Stage, steady_params
from guesswhat.report.build import write_report
from guesswhat.report.commit import present_commit
from guesswhat.report.files import delete_report, refuse_users_files
from guesswhat.report.samples import pinned_games
from guesswhat.report.stored import StoredResults
from guesswhat.storage.curve import Curve
from guesswhat.storage.keys.job import Job, scoring_jobs
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.recipes import plan
from guesswhat.storage.keys.reports import report_origin
from guesswhat.storage.keys.workspace import origin_in_workspace
from guesswhat.storage.results import Results
from guesswhat.storage.timing import Timing
from stages.evaluate import gather_scores


@click.command(cls=Stage)
def main() -> None:
    """Write Table 1, the verdicts on the paper's claims, the plots and the dialogues."""
    refuse_users_files(paths.REPORTS)  # the report's folders are rewritten, so a user's file would be lost
    # `steady_params` loads params.yaml, and raises an error if that file or the code changes in the block.
    with steady_params(scoring_jobs, watch_everything=True) as (params, _):
        results = gather_scores(params)
        origin = report_origin(params, present_key_calculator())
        stored = _load_report_inputs(params, results, origin)
        pinned_games(stored)  # refuses a wrong id in `report.games` while the old report is still whole

        _delete_metrics_of_other_runs(origin)
        # The origin is deleted first and saved last, so that a half-written report never has one.
        paths.REPORT_ORIGIN.unlink(missing_ok=True)
        delete_report(paths.REPORTS)
        write_report(stored, paths.REPORTS)
        origin.save(paths.REPORT_ORIGIN)


def _load_report_inputs(params: Params, results: Results, origin: Origin) -> StoredResults:
    """Bundle the scores with the games, pictures, learning curves and timings."""
    source = Source.load(paths.ACQUIRED, home=paths.path_in_users_project())  # where the picture files are
    first_models = paths.models_folder(params.seeds[0])  # only the first seed's pretraining is plotted
    rl_jobs = [Job("rl", name, seed) for name in params.methods for seed in params.seeds]
    return StoredResults.load(
        paths.GAMES,
        paths.EVALUATION,
        params.data.label,
        results=results,
        pictures=pictures_on_demand(params, source) if params.reads_pictures else None,
        odd_pictures=source.pictures,  # counts of the pictures that were unusual but usable, by reason
        differences=differences_from_paper(asdict(params)),
        features=params.features,
        model_settings={"oracle": params.oracle, "guesser": params.guesser, "qgen": params.qgen},
        commit=present_commit(),
        pretraining={model: Curve.load(first_models / model) for model in ("oracle", "guesser", "qgen")},
        rl={(job.method, job.seed): Curve.load(job.output) for job in rl_jobs},
        timings=_timings_outside_rl(params),
        rl_timings={(job.method, job.seed): Timing.load(job.timing) for job in rl_jobs},
        detected=Detections.load() if params.detector_in_use else Detections(),
        **StoredResults.settings_in(params, origin.inputs),
    )


def _timings_outside_rl(params: Params) -> dict[str, Timing]:
    """Return the timing of each job that the scores depend on, except the RL runs, by the job's name.

    Several jobs can share one result, as when two methods start from the same planner. That result was made
    only once, so only the first of those jobs is counted.
    """
    job_by_key: dict[str, Job] = {}
    for job, recipe in plan(params, scoring_jobs(params)).items():
        if job.kind != "rl" and recipe.settings:  # a job without settings is switched off
            origin = origin_in_workspace(job)
            job_by_key.setdefault(origin.key if origin else job.name, job)
    return {job.name: Timing.load(job.timing) for job in job_by_key.values()}


def _delete_metrics_of_other_runs(origin: Origin) -> None:
    """Delete reports/metrics.json if it describes other runs than the new report does.

    The later stage `report` writes that file. Until then, old metrics must not lie beside the new report.
    """
    previous = Origin.load(paths.REPORT_ORIGIN)
    # `key` is the hash of the settings and the code, and `output` is the hash of the played test games.
    has_same_runs = previous and previous.key == origin.key and previous.output == origin.output
    if not has_same_runs:
        paths.METRICS.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
