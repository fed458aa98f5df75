"""The stage `inputs`: show DVC the dependencies that dvc.yaml cannot list, such as the user's own data.

For each later stage, this writes a *fingerprint* into data/inputs: a hash of that stage's settings, plug-ins
and user's files. The stage depends on its fingerprint, so DVC runs it again when any of those change.

If the user has such files, this stage must itself run on every `dvc repro`, and otherwise it should not. DVC
cannot express that: a dependency may not be null, and `always_changed` cannot follow a setting. So both
`check` and this stage depend on the folder stages/watch. `check` leaves a token file there if the user has
such files, and this stage takes it away. Each of the two then finds the folder changed on every `dvc repro`,
while dvc.lock stays the same.
"""

import click

from guesswhat.config import paths
from guesswhat.jobs.stage import Stage, steady_params, write_fingerprints
from guesswhat.storage.keys.workspace import adopt_all


@click.command(cls=Stage)
def main() -> None:
    """Fingerprint the user's own files, and take the workspace's results into the store."""
    paths.TOKEN.unlink(missing_ok=True)
    # This stage has no jobs. The block fails if the settings or the code change meanwhile.
    with steady_params(lambda params: [], watch_everything=True) as (params, _):
        adopt_all(params)  # links the results into data/store, since DVC deletes a stage's outputs to run it
        write_fingerprints(params)


if __name__ == "__main__":
    main()
