"""The `prepare` stage."""

import click

from guesswhat.data.prepare import prepare
from guesswhat.data.source import Source
from guesswhat.timing import timed
from stages import paths
from stages.params import load_params
from stages.refetch import restore_games
from stages.wiring import Stage


@click.command(cls=Stage)
@timed(paths.timing("prepare"))
def main() -> None:
    """Turn the raw files into Parquet, and build the vocabulary."""
    params, source = load_params(), Source.load(paths.RAW, paths.at_home())
    restore_games(params, source)
    summary = prepare(source, params.data, paths.GAMES)
    for split, counts in summary["splits"].items():
        click.echo(f"{split}: {counts['games']} games on {counts['pictures']} pictures")
        for reason, count in counts["odd"].items():
            click.echo(f"{split}: kept {count} {reason}")
    for reason, count in summary["left_out"].items():
        click.echo(f"left out: {count} {reason}")


if __name__ == "__main__":
    main()
