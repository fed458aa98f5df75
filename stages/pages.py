"""The `pages` stage."""

from dataclasses import asdict

import click

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.detections import Detections
from guesswhat.data.sources.refetch import some_pictures
from guesswhat.data.sources.source import Source
from guesswhat.jobs.stage import Stage, short
from guesswhat.jobs.tasks import PAGES, Task, all_tasks, scorings
from guesswhat.presets import differences_from_paper
from guesswhat.report.build import write_report
from guesswhat.report.files import delete_report, refuse_users_files
from guesswhat.report.stored import Stored
from guesswhat.storage.curve import Curve
from guesswhat.storage.timing import Timing


@click.command(cls=Stage)
def main() -> None:
    """Write Table 1, the verdicts on the paper's claims, the plots and the dialogues."""
    refuse_users_files(paths.REPORTS)
    PAGES.origin.unlink(missing_ok=True)
    delete_report(paths.REPORTS)
    with short(PAGES) as params:
        source, first = Source.load(paths.ACQUIRED, paths.at_home()), paths.models(params.seeds[0])
        runs = {(name, seed): Task("rl", name, seed) for name in params.methods for seed in params.seeds}
        timed = [task for task in all_tasks(params) if task.stage != "rl" and task.timing.exists()]
        stored = Stored.load(
            paths.GAMES,
            paths.EVALUATION,
            params.data.label,
            pictures=some_pictures(params, source) if params.reads_pictures else None,
            odd_pictures=source.pictures,
            differences=differences_from_paper(asdict(params)),
            pretraining={name: Curve.load(first / name) for name in ("oracle", "guesser", "qgen")},
            rl={run: Curve.load(paths.run(*run)) for run in runs},
            timings={task.name: Timing.load(task.timing) for task in timed},
            rl_timings={run: Timing.load(task.timing) for run, task in runs.items()},
            detected=Detections.of(),
            **Stored.settings_in(params),
        )
        expected = [
            task.outputs[0] for task in scorings(params) if task.method not in stored.results.left_out
        ]
        if [paths.score(run.method, run.seed) for run in stored.results.runs] != expected:
            raise GuessWhatError(f"{paths.EVALUATION}: has other methods or seeds; run `dvc repro evaluate`")
        write_report(stored, paths.REPORTS)


if __name__ == "__main__":
    main()
