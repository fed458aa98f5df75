"""The stage `inputs`: show DVC the dependencies that dvc.yaml cannot list, such as the user's own data.

For each later stage, this script writes a *fingerprint* into data/inputs: a hash of that stage's settings and
of the user's code and data that it reads. dvc.yaml lists the fingerprint as a dependency of that stage, so
DVC reruns the stage when any of those change.

If the settings point to the user's own files, `inputs` must hash them on every `dvc repro`. Otherwise DVC
should be able to skip it. dvc.yaml cannot say that, because `always_changed` cannot depend on a setting. So
`check` and `inputs` both depend on the folder stages/watch, and keep changing it for each other:

1. `check` creates an empty *token* file there. DVC records the folder with the token for `check`.
2. DVC finds the folder changed for `inputs`, and runs this script, which deletes the token. DVC records the
   folder without the token for `inputs`.
3. On the next `dvc repro`, the token is missing, so DVC runs `check`, and the cycle repeats.

Each stage records the same state every time, so dvc.lock does not change. If the user has no such files,
`check` creates no token, and DVC skips both stages.
"""

import click

from guesswhat.config import paths
from guesswhat.jobs.stage import Stage, steady_params, write_fingerprints
from guesswhat.storage.keys.workspace import adopt_all


@click.command(cls=Stage)
def main() -> None:
    """Fingerprint the user's own files, and take the workspace's results into the store."""
    paths.RERUN_TRIGGER.unlink(missing_ok=True)
    # `steady_params` loads params.yaml, and raises an error if that file or the code changes in the block.
    # Its first argument lists the stage's jobs, and this stage has none.
    with steady_params(lambda params: [], watch_everything=True) as (params, _):
        # DVC deletes a stage's outputs before it runs the stage. Hard links in data/store keep those results.
        adopt_all(params)
        write_fingerprints(params)


if __name__ == "__main__":
    main()
