"""The `inputs` stage.

DVC has no dependency that may be null, and its `always_changed` cannot follow a param. So, when the user has
files of their own, `check` leaves a token in a folder that both stages depend on, and this stage takes it
away. Each then finds the folder changed on every `dvc repro`, and dvc.lock stays the same.
"""

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.data.sources.coco.export import Export
from guesswhat.data.sources.fingerprints import Fingerprints
from guesswhat.storage.formats import write_json
from stages.common.home import at_home
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Fingerprint the user's own files, so that a change to them makes the right stages stale."""
    params = load_params()
    folder, sees = params.data.path and at_home(params.data.path), params.features.backbone != "none"
    weights = params.features.weights and at_home(params.features.weights)
    games = pictures = None
    with Fingerprints(at_home(paths.HASHES)) as prints:
        if folder and params.data.source == "coco":  # its pictures decide the splits, even in blind play
            games, pictures = (
                prints.of_export(export := Export.find(folder)),
                prints.of_pictures(export.folder),
            )
        elif folder:
            games, pictures = prints.of_games(folder), prints.of_pictures(folder) if sees else None
        found = {
            "games": games,
            "pictures": pictures,
            "weights": prints.of_file(weights) if weights and sees else None,
        }
    for name, digest in found.items():
        write_json(paths.INPUTS / f"{name}.json", "fingerprint", {"sha256": digest})
    paths.TOKEN.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
