"""Turn the raw files into Parquet, and build the vocabulary."""

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, make_stage


def work(attempt: Attempt) -> None:
    from guesswhat.data.sources.prepare import prepare
    from guesswhat.data.sources.source import Source

    source = Source.load(attempt.project / paths.ACQUIRED, paths.at_home())
    summary = prepare(source, attempt.settings["data"], attempt.output)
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


@click.command(cls=Stage)
def main() -> None:
    """Turn the raw files into Parquet, and build the vocabulary."""
    make_stage("prepare")


if __name__ == "__main__":
    main()
