"""The `report` stage."""

from itertools import product
from pathlib import Path

import click

from guesswhat.curve import Curve
from guesswhat.data.pictures import PictureFolder
from guesswhat.data.source import Source
from guesswhat.formats import read_json
from guesswhat.report.build import Report
from guesswhat.report.samples import choose_samples
from guesswhat.results import Results
from stages import paths
from stages.params import load_params
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Write Table 1, the dialogue samples and the learning curves."""
    params, results = load_params(), Results.load(paths.EVALUATION)
    pictures = None if results.backbone == "none" else PictureFolder(Path(Source.load(paths.RAW).folder))
    Report(
        method=params.method,
        results=results,
        summary=read_json(paths.SUMMARY, "summary"),
        pretraining={path.name: Curve.load(path) for path in (paths.ORACLE, paths.GUESSER, paths.QGEN)},
        rl={run: Curve.load(paths.run(*run)) for run in product(params.methods, params.seeds)},
        samples=choose_samples(results, paths.EVALUATION, pictures, params.report),
    ).write(paths.REPORTS)
    click.echo(f"The report is {paths.REPORTS / 'index.html'}")


if __name__ == "__main__":
    main()
