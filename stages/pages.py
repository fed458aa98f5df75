"""Write Table 1, the verdicts on the paper's claims, the plots and the dialogues."""

from dataclasses import asdict

import click

from guesswhat.config import paths
from guesswhat.config.presets import differences_from_paper
from guesswhat.data.detections import Detections
from guesswhat.data.sources.refetch import some_pictures
from guesswhat.data.sources.source import Source
from guesswhat.jobs.attempt import present_keys
from guesswhat.jobs.stage import Stage, steady_params
from guesswhat.report.build import write_report
from guesswhat.report.files import delete_report, refuse_users_files
from guesswhat.report.stored import Stored
from guesswhat.storage.curve import Curve
from guesswhat.storage.keys.job import Job, scorings
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.keys.recipes import plan
from guesswhat.storage.keys.reports import report_origin
from guesswhat.storage.timing import Timing
from stages.evaluate import gather_scores


@click.command(cls=Stage)
def main() -> None:
    """Write Table 1, the verdicts on the paper's claims, the plots and the dialogues."""
    refuse_users_files(paths.REPORTS)
    with steady_params(scorings, whole=True) as (params, jobs):
        results = gather_scores(params)
        origin = report_origin(params, present_keys())
        source = Source.load(paths.ACQUIRED, paths.at_home())
        first_models = paths.models(params.seeds[0])
        runs = {(name, seed): Job("rl", name, seed) for name in params.methods for seed in params.seeds}
        others = [job for job, recipe in plan(params, jobs).items() if recipe.settings and job.kind != "rl"]
        stored = Stored.load(
            paths.GAMES,
            paths.EVALUATION,
            params.data.label,
            results=results,
            pictures=some_pictures(params, source) if params.reads_pictures else None,
            odd_pictures=source.pictures,
            differences=differences_from_paper(asdict(params)),
            pretraining={name: Curve.load(first_models / name) for name in ("oracle", "guesser", "qgen")},
            rl={run: Curve.load(job.output) for run, job in runs.items()},
            timings={job.name: Timing.load(job.timing) for job in others},
            rl_timings={run: Timing.load(job.timing) for run, job in runs.items()},
            detected=Detections.of() if params.detector_in_use else Detections(),
            **Stored.settings_in(params, origin.inputs),
        )
        earlier = Origin.load(paths.REPORT_ORIGIN)
        if not earlier or (earlier.key, earlier.output) != (
            origin.key,
            origin.output,
        ):  # the metrics are of other runs
            paths.METRICS.unlink(missing_ok=True)
        paths.REPORT_ORIGIN.unlink(missing_ok=True)
        delete_report(paths.REPORTS)
        write_report(stored, paths.REPORTS)
        origin.save(paths.REPORT_ORIGIN)


if __name__ == "__main__":
    main()
