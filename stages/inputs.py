"""Fingerprint what dvc.yaml cannot list, such as the user's data, so that DVC sees which stages are stale.

DVC has no dependency that may be null, and its `always_changed` cannot follow a param. So, when the user has
files of their own, `check` leaves a token in a folder that both stages depend on, and this stage takes it
away. Each then finds the folder changed on every `dvc repro`, and dvc.lock stays the same.
"""

import click

from guesswhat.config import paths
from guesswhat.jobs.stage import Stage, steady_params, write_fingerprints
from guesswhat.storage.keys.workspace import adopt_all


@click.command(cls=Stage)
def main() -> None:
    """Fingerprint the user's own files, and take the workspace's results into the store."""
    paths.TOKEN.unlink(missing_ok=True)
    with steady_params(lambda params: [], whole=True) as (params, _):
        adopt_all(params)  # DVC deletes a stage's outputs before it runs the stage
        write_fingerprints(params)


if __name__ == "__main__":
    main()
