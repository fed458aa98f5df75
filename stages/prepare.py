"""The stage `prepare`: turn the raw files into a Parquet table for each split, and build the vocabulary.

`main` only names the *jobs* (pieces of work) that it wants. For each job without a stored result, the
pipeline imports this script by its name, and calls `work` with an `Attempt`: the job's settings, inputs and
output path. `work` imports slow modules itself, so a finished stage ends quickly. See stages/__init__.py.
"""

from typing import Any

import click

from guesswhat.config import paths
from guesswhat.jobs.attempt import Attempt
from guesswhat.jobs.stage import Stage, run_stage


def work(attempt: Attempt) -> None:
    """Write the tables of games, the vocabulary and a summary of the data, and print that summary."""
    from guesswhat.data.sources.prepare import prepare
    from guesswhat.data.sources.source import Source

    # `attempt.project` is a temporary folder with only this job's inputs. Its `paths.ACQUIRED` holds what the
    # stage `download` wrote: a record of where the raw files are. The user's own files stay in the user's
    # real project folder, so a relative path in that record starts from there.
    source = Source.load(attempt.project / paths.ACQUIRED, home=paths.path_in_users_project())
    summary = prepare(source, attempt.settings["data"], attempt.output)
    _print_summary(summary)


def _print_summary(summary: dict[str, Any]) -> None:
    """Print the size of each split, and the counts of records that were odd or left out.

    An *odd* record is unusual but usable, so it was kept. Each `reason` is a plural phrase that describes the
    records, such as "pictures whose size was taken from their file".
    """
    for split, counts in summary["splits"].items():
        click.echo(f"{split}: {counts['games']} games on {counts['pictures']} pictures")
        for reason, count in counts["odd"].items():
            click.echo(f"{split}: kept {count} {reason}")
    # Only an *export* has "odd" and "copies" at the top level. An export is the user's own folder of pictures
    # in COCO's format, as labelling tools export it, and it may come with splits of its own.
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
    run_stage("prepare")


if __name__ == "__main__":
    main()
