"""The `report` stage."""

from dataclasses import asdict
from itertools import product

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.data.sources.source import Source
from guesswhat.presets import differences_from_paper
from guesswhat.report.build import write_report
from guesswhat.report.stored import Stored
from guesswhat.storage.curve import Curve
from guesswhat.storage.timing import Timing
from stages.common.home import at_home
from stages.common.refetch import some_pictures
from stages.common.wiring import Stage

_TIMED = (
    "download",
    "prepare",
    "features",
    "oracle",
    "other_oracle",
    "guesser",
    "belief",
    "qgen",
    "evaluate",
)


@click.command(cls=Stage)
def main() -> None:
    """Write Table 1, the verdicts on the paper's claims, the plots and the dialogues."""
    params, source = load_params(), Source.load(paths.RAW, at_home())
    runs, blind = list(product(params.methods, params.seeds)), params.features.backbone == "none"
    replicates = [f"replicate@{seed}" for seed in params.further_replicates]
    stored = Stored(
        games=paths.GAMES,
        evaluation=paths.EVALUATION,
        pictures=None if blind else some_pictures(params, source),
        odd_pictures=source.pictures,
        methods=params.methods,
        differences=differences_from_paper(asdict(params)),
        pretraining={path.name: Curve.load(path) for path in (paths.ORACLE, paths.GUESSER, paths.QGEN)},
        rl={run: Curve.load(paths.run(*run)) for run in runs},
        timings={
            stage: Timing.load(paths.timing(stage.replace("@", "-"))) for stage in (*_TIMED, *replicates)
        },
        rl_timings={run: Timing.load(paths.run_timing(*run)) for run in runs},
        label=params.data.label,
        tempering=params.rl.tempering,
        independent=params.rl.pretraining == "own",
        max_words=params.game.max_words,
    )
    write_report(stored, params.method, params.report, paths.REPORTS)
    click.echo(f"The report is {paths.REPORTS / 'index.html'}")


if __name__ == "__main__":
    main()
