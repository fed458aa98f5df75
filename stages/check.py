"""The `check` stage."""

from pathlib import Path

import click

import guesswhat
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.jobs.checks import check_device, check_files, check_keys
from guesswhat.jobs.origins import plugin_hashes
from guesswhat.jobs.stage import Stage
from guesswhat.report.files import refuse_users_files
from guesswhat.storage.formats import write_json, write_text


@click.command(cls=Stage)
def main() -> None:
    """Refuse a bad params.yaml before anything trains, or is deleted."""
    params = load_params()
    check_keys()
    check_files(params)
    check_device(params)
    refuse_users_files(paths.REPORTS)
    for name, files in plugin_hashes(params).items():
        write_json(paths.PLUGINS / f"{name}.json", "plugins", {"files": files})
    # params.yaml may lack `questioners`, so no stage can list it.
    # These tell if an entry is gone, or needs detections.
    write_json(paths.PLUGINS / "questioners.json", "plugins", {"names": list(params.questioners)})
    write_json(paths.PLUGINS / "detect.json", "plugins", {"detector": params.detector_in_use})
    if params.data.path or params.features.weights:
        paths.TOKEN.touch()  # makes `inputs` look at them again
    if not (link := Path("guesswhat")).exists():  # git ignores it, so a clone or a queued experiment lacks it
        link.unlink(missing_ok=True)
        link.symlink_to(Path(guesswhat.__file__).resolve().parent, target_is_directory=True)
    if load_params() != params:
        raise GuessWhatError("params.yaml changed meanwhile; run it again")
    # Every other stage comes after this file. It never changes, so it makes none of them stale.
    write_text(paths.CHECKED, "params.yaml has been checked\n")


if __name__ == "__main__":
    main()
