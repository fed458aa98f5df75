"""The `prepare` stage."""

import click

from guesswhat.config import paths
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.sources.refetch import restore_games
from guesswhat.data.sources.source import Source
from guesswhat.jobs.stage import Stage, short
from guesswhat.jobs.tasks import PREPARE


@click.command(cls=Stage)
def main() -> None:
    """Turn the raw files into Parquet, and build the vocabulary."""
    with short(PREPARE) as params:
        restore_games(params, source := Source.load(paths.ACQUIRED, paths.at_home()))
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
