"""The `inputs` stage.

DVC has no dependency that may be null, and its `always_changed` cannot follow a param. So, when the user has
files of their own, `check` leaves a token in a folder that both stages depend on, and this stage takes it
away. Each then finds the folder changed on every `dvc repro`, and dvc.lock stays the same.
"""

import click

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.jobs.origins import input_hashes
from guesswhat.jobs.stage import Stage
from guesswhat.storage.formats import write_json


@click.command(cls=Stage)
def main() -> None:
    """Fingerprint the user's own files, so that a change to them makes the right stages stale."""
    params = load_params()
    for name, digest in input_hashes(params).items():
        write_json(paths.INPUTS / f"{name}.json", "fingerprint", {"sha256": digest})
    if load_params() != params:
        raise GuessWhatError("params.yaml changed meanwhile; run it again")
    paths.TOKEN.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
