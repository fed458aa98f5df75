"""`guesswhat update`: bring a project in step with the installed package, and keep its finished training.

A project holds copies of the package's dvc.yaml and of the scripts in `stages/`, so an upgrade of the package
leaves them outdated. This command replaces those copies, and migrates params.yaml and the stored results.
It never imports the project's copies of the scripts, which may import modules that no longer exist.

`guesswhat tune` leaves a *record of tuning* for each method in params.yaml. A *control* is a method that
exists to be compared with another. config/migration.py has the rules for updating both.
"""

import filecmp
from pathlib import Path
from typing import Any

import click
from ruamel.yaml import YAML

from guesswhat.cli.graph import Graph, renewed_graph
from guesswhat.cli.keyless import give_keys
from guesswhat.cli.scaffold import install_scripts, run_in
from guesswhat.config import paths
from guesswhat.config.checks import check_files
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.migration import add_control_for, add_new_keys, migrate, tuning_hash_of_release_0_1
from guesswhat.config.params import Params, load_params, load_stored_params
from guesswhat.config.params_writer import write_params
from guesswhat.config.yamlfile import read_yaml
from guesswhat.jobs import commands, dvc
from guesswhat.jobs.attempt import present_key_calculator
from guesswhat.storage.formats import replacing, write_text
from guesswhat.storage.keys.code import RESULTS_VERSION
from guesswhat.storage.keys.current import settings_hash
from guesswhat.storage.keys.job import Job, all_jobs


def update_project() -> None:
    """Update the project in the working folder, and print what changes. A second call changes nothing."""
    if not paths.GRAPH.is_file():
        raise GuessWhatError(f"{Path.cwd()}: is not a project; run this in the project's folder")
    load_stored_params(Path())  # an error in params.yaml is reported before anything is changed
    # In a clone of our repository, `guesswhat` is a real folder, and `git pull` has already updated dvc.yaml
    # and the scripts. In a user's project it is a symbolic link, and those files must be copied in.
    is_checkout = Path("guesswhat").is_dir() and not Path("guesswhat").is_symlink()
    with commands.launcher_lock():  # no `guesswhat run` may start meanwhile
        if not is_checkout:
            _install_pipeline(renewed_graph(paths.GRAPH))
        migrate_params()
        params = load_params()
        dvc.stale(["check"])  # called for its side effect: it sets a damaged dvc.lock aside
        if (
            paths.RELEASE_0_1_MARKER.exists()
        ):  # the results are from release 0.1; keyless.py makes them reusable
            check_files(params)
            give_keys(params)
            _migrate_tuning(params)
        # This must come after `give_keys`. That function would see the added `control_for` as a change in the
        # method's settings, and would not keep the method's results.
        migrate_controls()
        _forget_retired_stages(params)
    click.echo("`guesswhat run --dry-run` shows what is left to do")


def migrate_params() -> None:
    """Move the old keys of params.yaml to their present places, and add the keys that dvc.yaml needs."""
    content = read_yaml(paths.PARAMS)
    had_shared_pretraining = content["rl"].get("pretraining", "shared") == "shared"
    migrate(content)
    add_new_keys(content)
    has_changed = _write_and_print(content, heading="params.yaml is migrated:")
    # Old releases could start all seeds from the same pretrained models, and did so unless told otherwise.
    if has_changed and had_shared_pretraining and load_params().seeds != [0]:
        click.echo("The seeds shared the pretraining of seed 0. Every other seed will now have its own")


def migrate_controls() -> None:
    """Give `control_for` to each method that earlier releases took for a control of another method."""
    content = read_yaml(paths.PARAMS)
    add_control_for(content, load_params())
    _write_and_print(content, heading="Each control in params.yaml now names the method that it controls:")


def _write_and_print(content: dict[str, Any], heading: str) -> bool:
    """Give params.yaml this content, print the changes under the heading, and return whether it changed."""
    changes = write_params(paths.PARAMS, content)
    if changes:
        click.echo("\n  ".join([heading, *changes]))
    return bool(changes)


def _install_pipeline(graph: Graph) -> None:
    """Replace dvc.yaml and the stage scripts, and tell the user what became of their own stages."""
    _refuse_uncommitted_edits(graph)
    write_text(paths.GRAPH.resolve(), graph.text)
    install_scripts(Path())
    click.echo("The pipeline is the installed package's. `git diff` shows what changed")
    if graph.replaced_stages:
        names = ", ".join(graph.replaced_stages)
        click.echo(f"These stages of dvc.yaml were replaced, with any edit of yours in them: {names}")
    if graph.added_stages:
        click.echo(f"Your own stages stay in dvc.yaml: {', '.join(graph.added_stages)}")


def _refuse_uncommitted_edits(graph: Graph) -> None:
    """Raise an error if the update would overwrite an edit that git could not bring back."""

    def would_be_overwritten(file: Path) -> bool:
        if file == paths.GRAPH:
            return file.read_bytes() != graph.text.encode()
        shipped = paths.PROJECT_TEMPLATE / file
        return file.exists() and shipped.exists() and not filecmp.cmp(file, shipped, shallow=False)

    edited = run_in(Path(), ["git", "diff", "--name-only", "--relative", "HEAD", "--", "dvc.yaml", "stages"])
    at_risk = [file for file in edited.splitlines() if would_be_overwritten(Path(file))]
    if at_risk:
        raise GuessWhatError("commit these first, or undo your changes to them:\n" + "\n".join(at_risk))


def _migrate_tuning(params: Params) -> None:
    """Rewrite release 0.1's records of tuning in the present form, unless their settings have changed.

    A record under `report.tuned` has hashes of what a method was tuned under, so that the report can tell
    when that changes. The old records hash the settings alone, and the new ones also the code and the data.
    """
    content = read_yaml(paths.PARAMS)
    keys = present_key_calculator()
    for name, record in (params.report.tuned or {}).items():
        if name not in params.methods or record.settings != tuning_hash_of_release_0_1(params, name):
            continue
        job = Job("rl", name, record.seeds[0])
        # For this job and each job before it, `code` has the entry RESULTS_VERSION, and one more entry for
        # each file of the library that the user has edited. An old record cannot tell whether such an edit
        # came before or after the tuning, so with any edit its inputs are marked as unknown.
        code_by_job = keys.combined_origin(params, [job]).code
        is_unedited = all(code.keys() == {RESULTS_VERSION} for code in code_by_job.values())
        new_record = content["report"]["tuned"][name]
        new_record["settings"] = settings_hash(params, job)
        new_record["inputs"] = keys.inputs_hash(params, name) if is_unedited else "unknown"
    _write_and_print(content, heading="The records of tuning are migrated:")


def _forget_retired_stages(params: Params) -> None:
    """Remove from dvc.lock the package's stages that no longer exist.

    DVC never drops a stage from dvc.lock, and it rewrites the whole file after every stage. The entries of
    retired stages would therefore slow down every run.
    """
    if not paths.LOCK.exists():
        return
    defined = read_yaml(paths.GRAPH)["stages"].keys()
    users_stages = defined - read_yaml(paths.PROJECT_TEMPLATE / paths.GRAPH)["stages"].keys()
    # dvc.yaml defines `rl` once for all methods, but dvc.lock has an entry for each, such as `rl@dynamic`.
    present = defined | {job.stage for job in all_jobs(params)}
    yaml = YAML()  # the default round-trip mode keeps the file's layout
    lock = yaml.load(paths.LOCK)
    locked = lock.get("stages", {}) if lock else {}
    retired = []
    for name, stage in locked.items():
        # Every stage of the package runs `python -m stages.NAME`, so any other command is the user's.
        is_users = name.partition("@")[0] in users_stages or "-m stages." not in str(stage["cmd"])
        if name not in present and not is_users:
            retired.append(name)
    if not retired:
        return
    for name in retired:
        del locked[name]
    with replacing(paths.LOCK) as scratch:
        yaml.dump(lock, scratch)
