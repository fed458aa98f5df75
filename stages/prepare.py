"""The `prepare` stage."""

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.sources.source import Source
from guesswhat.storage.timing import timed
from stages.common.home import at_home
from stages.common.refetch import restore_games
from stages.common.wiring import Stage


@click.command(cls=Stage)
@timed(paths.timing("prepare"))
def main() -> None:
    """Turn the raw files into Parquet, and build the vocabulary."""
    params, source = load_params(), Source.load(paths.RAW, at_home())
    restore_games(params, source)
    summary = prepare(source, params.data, paths.GAMES)
    for split, counts in summary["splits"].items():
        click.echo(f"{split}: {counts['games']} games on {counts['pictures']} pictures")
        for reason, count in counts["odd"].items():
            click.echo(f"{split}: kept {count} {reason}")
    for reason, count in summary.get("odd", {}).items():
        click.echo(f"kept: {count} {reason}")
    if across := summary.get("copies", {}).get("across_splits"):
        click.echo(f"kept: {across} pictures with a copy in another of the export's splits")
    for reason, count in summary["left_out"].items():
        click.echo(f"left out: {count} {reason}")


if __name__ == "__main__":
    main()
