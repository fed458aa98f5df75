"""`guesswhat update`: take the installed package's pipeline, and migrate what is stored."""

import filecmp
from pathlib import Path

import click
from ruamel.yaml import YAML

from guesswhat.cli.graph import Graph, renewed_graph
from guesswhat.cli.keyless import give_keys
from guesswhat.cli.scaffold import install_scripts, run_in
from guesswhat.config import paths
from guesswhat.config.checks import check_files
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.migration import add_new_keys, migrate, tuning_hash_of_release_0_1
from guesswhat.config.params import Params, load_params, load_stored_params
from guesswhat.config.params_writer import write_params
from guesswhat.config.yamlfile import read_yaml
from guesswhat.jobs import commands, dvc
from guesswhat.jobs.attempt import present_keys
from guesswhat.storage.formats import replacing, write_text
from guesswhat.storage.keys.code import RESULTS_VERSION
from guesswhat.storage.keys.current import settings_hash
from guesswhat.storage.keys.job import Job, all_jobs


def update_project() -> None:
    if not paths.GRAPH.is_file():
        raise GuessWhatError(f"{Path.cwd()}: is not a project; run this in the project's folder")
    load_stored_params(Path())  # an error in params.yaml is reported before anything is changed
    is_checkout = Path("guesswhat").is_dir() and not Path("guesswhat").is_symlink()
    with commands.only_launcher():
        if not is_checkout:
            _install_pipeline(renewed_graph(paths.GRAPH))
        migrate_params()
        params = load_params()
        dvc.stale(["check"])  # sets a damaged dvc.lock aside
        if paths.OF_RELEASE_0_1.exists():
            check_files(params)
            give_keys(params)
            _migrate_tuning(params)
        _forget_retired_stages(params)
    click.echo("`guesswhat run --dry-run` shows what is left to do")


def _refuse_uncommitted_edits(graph: Graph) -> None:
    """Refuse to replace what git could not bring back."""

    def would_be_lost(file: Path) -> bool:
        if file == paths.GRAPH:
            return file.read_bytes() != graph.text.encode()
        shipped = paths.SHIPPED / file
        return file.exists() and shipped.exists() and not filecmp.cmp(file, shipped, shallow=False)

    edited = run_in(Path(), "git", "diff", "--name-only", "--relative", "HEAD", "--", "dvc.yaml", "stages")
    if at_risk := [file for file in edited.splitlines() if would_be_lost(Path(file))]:
        raise GuessWhatError("commit these first, or undo your changes to them:\n" + "\n".join(at_risk))


def _install_pipeline(graph: Graph) -> None:
    _refuse_uncommitted_edits(graph)
    write_text(paths.GRAPH.resolve(), graph.text)
    install_scripts(Path())
    click.echo("The pipeline is the installed package's. `git diff` shows what changed")
    if graph.replaced_stages:
        names = ", ".join(graph.replaced_stages)
        click.echo(f"These stages of dvc.yaml were replaced, with any edit of yours in them: {names}")
    if graph.added_stages:
        click.echo(f"Your own stages stay in dvc.yaml: {', '.join(graph.added_stages)}")


def migrate_params() -> None:
    content = read_yaml(paths.PARAMS)
    was_shared = content["rl"].get("pretraining", "shared") == "shared"
    migrate(content)
    add_new_keys(content)
    changes = write_params(paths.PARAMS, content)
    if not changes:
        return
    click.echo("\n  ".join(["params.yaml is migrated:", *changes]))
    if was_shared and load_params().seeds != [0]:
        click.echo("The seeds shared the pretraining of seed 0. Every other seed will now have its own")


def _migrate_tuning(params: Params) -> None:
    """Rewrite each record of tuning that still holds, so that it also covers the code and the data."""
    content = read_yaml(paths.PARAMS)
    keys = present_keys()
    for name, record in (params.report.tuned or {}).items():
        if name not in params.methods or record.settings != tuning_hash_of_release_0_1(params, name):
            continue
        job = Job("rl", name, record.seeds[0])
        is_shipped = all(
            code.keys() == {RESULTS_VERSION} for code in keys.combined_origin(params, [job]).code.values()
        )
        inputs = keys.inputs_hash(params, name) if is_shipped else "unknown"
        content["report"]["tuned"][name] |= {"settings": settings_hash(params, job), "inputs": inputs}
    if changes := write_params(paths.PARAMS, content):
        click.echo("\n  ".join(["The records of tuning are migrated:", *changes]))


def _forget_retired_stages(params: Params) -> None:
    """DVC never drops a stage from dvc.lock, and it rewrites that whole file after every stage."""
    if not paths.LOCK.exists():
        return
    present = {job.stage for job in all_jobs(params)} | read_yaml(paths.GRAPH)["stages"].keys()
    yaml = YAML()
    lock = yaml.load(paths.LOCK)
    stages = lock.get("stages", {}) if lock else {}
    retired = [name for name in stages if name not in present and "-m stages." in str(stages[name]["cmd"])]
    own_stages = (
        read_yaml(paths.GRAPH)["stages"].keys() - read_yaml(paths.SHIPPED / paths.GRAPH)["stages"].keys()
    )
    retired = [name for name in retired if name.partition("@")[0] not in own_stages]
    if retired:
        for name in retired:
            del stages[name]
        with replacing(paths.LOCK) as scratch:
            yaml.dump(lock, scratch)
