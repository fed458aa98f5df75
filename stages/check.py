"""Refuse a bad params.yaml before anything trains or is deleted."""

import os
from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.config.checks import check_files, check_keys, refuse_keyless_results
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params
from guesswhat.jobs.stage import UNDER_LAUNCHER, Stage
from guesswhat.report.files import refuse_users_files
from guesswhat.storage.formats import write_text
from guesswhat.storage.keys.code import Sources
from guesswhat.storage.keys.workspace import adopt_all


def _check_device(params: Params) -> None:
    """`auto` passes over a GPU that torch cannot use. With models as wide as the paper's that costs days."""
    if params.launch.executor == "slurm":
        return  # a login node has no GPU, so each job checks its own
    if params.device == "cpu" or (params.device == "auto" and not params.is_large and not params.downloads):
        return  # this spares the import of torch; the jobs that train say what they find
    from guesswhat.device import pick_device

    pick_device(params.device, params.is_large)


def _uses_files_outside_plugins(params: Params) -> bool:
    """DVC watches the folder `plugins` itself, but not the other modules and files that a plug-in uses."""
    sections = [params.oracle, params.qgen, params.guesser, *params.methods.values()]
    files = Sources().users_code([*sections, *params.questioners.values()])
    return any(Path(file).parts[0] != "plugins" or ".." in file for file in files)


@click.command(cls=Stage)
def main() -> None:
    """Refuse a bad params.yaml before anything trains or is deleted."""
    params = load_params()
    check_keys()
    refuse_keyless_results()
    check_files(params)
    refuse_users_files(paths.REPORTS)
    if UNDER_LAUNCHER not in os.environ:  # `guesswhat run` has done this when it started
        _check_device(params)
        for key in params.keys_without_effect:
            click.echo(
                f"{paths.PARAMS}: {key} has no effect, because every entry of `methods` sets its own",
                err=True,
            )
    adopt_all(params)
    has_own_files = params.data.path or params.features.weights or _uses_files_outside_plugins(params)
    if has_own_files and "DVC_STAGE" in os.environ:
        paths.TOKEN.touch()  # makes `inputs` look at the user's files again
    link = Path("guesswhat")
    if not link.exists():  # git ignores it, so a clone or a queued experiment lacks it
        link.unlink(missing_ok=True)
        link.symlink_to(paths.PACKAGE, target_is_directory=True)
    if load_params() != params:
        raise GuessWhatError("params.yaml changed meanwhile; run it again")
    # Every other stage comes after this file. It never changes, so it makes none of them stale.
    write_text(paths.CHECKED, "params.yaml has been checked\n")


if __name__ == "__main__":
    main()
