"""The stage `check`, which comes first: refuse a bad params.yaml before anything trains or is deleted.

It also prepares the project's folder for the other stages. The command `guesswhat run`, called the
*launcher*, runs this script twice: before it starts any training, and in the `dvc repro` with which it ends.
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
    check_keys()  # params.yaml must spell out every setting that dvc.yaml lists
    refuse_keyless_results()  # results of release 0.1 need `guesswhat update` first
    check_files(params)
    refuse_users_files(paths.REPORTS)  # the report's folders are rewritten, so a user's file would be lost
    if UNDER_LAUNCHER not in os.environ:  # skipped in the launcher's second run of this script
        _check_device(params)
        _warn_of_keys_without_effect(params)

    # DVC deletes a stage's outputs before it runs the stage. Hard links in data/store keep those results.
    adopt_all(params)
    is_run_by_dvc = "DVC_STAGE" in os.environ
    if _uses_files_that_dvc_cannot_watch(params) and is_run_by_dvc:
        # This makes DVC run the stage `inputs`, which hashes those files; see inputs.py.
        paths.RERUN_TRIGGER.touch()
    _link_to_library()

    if load_params() != params:
        raise GuessWhatError("params.yaml changed meanwhile; run it again")
    # All other stages depend on this output, so DVC runs `check` first. The text is always the same, so that
    # writing it again does not make DVC rerun them.
    write_text(paths.CHECKED, "params.yaml has been checked\n")


def _check_device(params: Params) -> None:
    """Report a GPU that torch cannot use now, rather than after a long download or days on the CPU."""
    if params.launch.executor == "slurm":
        return  # this is a cluster's login node, which has no GPU. Each job checks the GPU that it is given
    is_quick_without_gpu = not params.has_large_models and not params.downloads
    if params.device == "cpu" or (params.device == "auto" and is_quick_without_gpu):
        return  # not worth the seconds that importing torch takes; a training job warns of an unusable GPU
    from guesswhat.device import pick_device

    pick_device(params.device, params.has_large_models)  # called only for its error or warning


def _warn_of_keys_without_effect(params: Params) -> None:
    for key in params.keys_without_effect:
        warning = f"{paths.PARAMS}: {key} has no effect, because every entry of `methods` sets its own"
        click.echo(warning, err=True)


def _uses_files_that_dvc_cannot_watch(params: Params) -> bool:
    """Return whether the project uses the user's data or weights, or a plug-in's files outside plugins/.

    A plug-in is a user's class or function that params.yaml names. dvc.yaml lists the folder plugins/ as a
    dependency, but it cannot list files whose paths depend on a setting.
    """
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
