"""The stage `check`, which comes first: refuse a bad params.yaml before anything trains or is deleted.

It also readies the project for the other stages. `guesswhat run`, the *launcher*, runs this script once
before its jobs, and once more as part of the `dvc repro` with which it ends.
"""

import os
from pathlib import Path

import click

from guesswhat.config import paths
from guesswhat.config.checks import check_files, check_keys, refuse_keyless_results
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params
from guesswhat.config.settings import Pluggable
from guesswhat.jobs.stage import UNDER_LAUNCHER, Stage
from guesswhat.report.files import refuse_users_files
from guesswhat.storage.formats import write_text
from guesswhat.storage.keys.code import Sources
from guesswhat.storage.keys.workspace import adopt_all


@click.command(cls=Stage)
def main() -> None:
    """Refuse a bad params.yaml before anything trains or is deleted."""
    params = load_params()
    check_keys()
    refuse_keyless_results()
    check_files(params)
    refuse_users_files(paths.REPORTS)
    if UNDER_LAUNCHER not in os.environ:  # the launcher's first check has done these two
        _check_device(params)
        _warn_of_keys_without_effect(params)

    adopt_all(params)  # links the finished results into data/store, before DVC can delete any of them
    if _uses_files_that_dvc_cannot_watch(params) and "DVC_STAGE" in os.environ:
        paths.TOKEN.touch()  # makes DVC run the stage `inputs`, which looks at those files; see inputs.py
    _link_to_library()

    if load_params() != params:
        raise GuessWhatError("params.yaml changed meanwhile; run it again")
    # Every other stage comes after this file. Its text never changes, so it makes none of them stale.
    write_text(paths.CHECKED, "params.yaml has been checked\n")


def _check_device(params: Params) -> None:
    """Report a GPU that torch cannot use now, rather than after a long download or days on the CPU."""
    if params.launch.executor == "slurm":
        return  # a login node has no GPU, so each job checks its own
    is_quick_without_gpu = not params.is_large and not params.downloads
    if params.device == "cpu" or (params.device == "auto" and is_quick_without_gpu):
        return  # this spares the import of torch; the jobs that train say what they find
    from guesswhat.device import pick_device

    pick_device(params.device, params.is_large)


def _warn_of_keys_without_effect(params: Params) -> None:
    for key in params.keys_without_effect:
        warning = f"{paths.PARAMS}: {key} has no effect, because every entry of `methods` sets its own"
        click.echo(warning, err=True)


def _uses_files_that_dvc_cannot_watch(params: Params) -> bool:
    """Return whether the project uses the user's data or weights, or a plug-in's files outside plugins/."""
    if params.data.path or params.features.weights:
        return True
    sections: list[Pluggable] = [params.oracle, params.qgen, params.guesser]
    sections += params.methods.values()
    sections += params.questioners.values()
    plugin_files = Sources().users_code(sections)
    return any(Path(file).parts[0] != "plugins" or ".." in file for file in plugin_files)


def _link_to_library() -> None:
    """Create the link `guesswhat`, through which the stages in dvc.yaml depend on the installed library.

    Git ignores the link, so a fresh clone or a queued experiment lacks it.
    """
    link = Path("guesswhat")
    if not link.exists():
        link.unlink(missing_ok=True)  # a broken link
        link.symlink_to(paths.PACKAGE, target_is_directory=True)


if __name__ == "__main__":
    main()
