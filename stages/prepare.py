"""The stage `prepare`: turn the raw files into a Parquet table for each split, and build the vocabulary."""

from typing import Any

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_stage


def work(attempt: Attempt) -> None:
    """Write the tables of games, the vocabulary and a summary of the data, and print that summary."""
    from guesswhat.data.sources.prepare import prepare
    from guesswhat.data.sources.source import Source

    source = Source.load(
        attempt.project / paths.ACQUIRED, paths.path_in_users_project()
    )  # says where the raw files are
    summary = prepare(source, attempt.settings["data"], attempt.output)
    _print_summary(summary)


def _print_summary(summary: dict[str, Any]) -> None:
    """Print the size of each split, and count the unusual records that were kept or left out."""
    for split, counts in summary["splits"].items():
        click.echo(f"{split}: {counts['games']} games on {counts['pictures']} pictures")
        for reason, count in counts["odd"].items():
            click.echo(f"{split}: kept {count} {reason}")
    for reason, count in summary.get("odd", {}).items():
        click.echo(f"kept: {count} {reason}")
    copies_across_splits = summary.get("copies", {}).get("across_splits")
    if copies_across_splits:
        click.echo(f"kept: {copies_across_splits} pictures with a copy in another of the export's splits")
    for reason, count in summary["left_out"].items():
        click.echo(f"left out: {count} {reason}")


@click.command(cls=Stage)
def main() -> None:
    """Turn the raw files into Parquet, and build the vocabulary."""
    run_stage("prepare")  # it calls `work`, unless the result is stored


if __name__ == "__main__":
    main()
