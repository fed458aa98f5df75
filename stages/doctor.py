"""What `guesswhat doctor` runs. It is no stage: it writes nothing into the project."""

import json
import os
import sys
import tempfile
from pathlib import Path

import click

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.doctor.examination import Findings, examine
from guesswhat.doctor.output import as_json, as_text
from guesswhat.doctor.setup import Setup
from stages.check import check_files
from stages.common.wiring import show_progress


@click.command()
@click.option("--json", "for_programs", is_flag=True)
def main(for_programs: bool) -> None:
    """Check this machine, and project the time, memory and disk of a whole run."""
    show_progress()
    os.environ["HF_HUB_OFFLINE"] = "1"  # a backbone named by its place on the hub would fetch its design
    try:
        check_files(params := load_params())
    except GuessWhatError as error:
        found = Findings(problems=str(error).splitlines())
    else:
        with tempfile.TemporaryDirectory() as scratch:
            found = examine(Setup.of(params, Path(scratch)))
    click.echo(json.dumps(as_json(found), indent=2) if for_programs else as_text(found))
    sys.exit(bool(found.problems))


if __name__ == "__main__":
    main()
