"""`guesswhat update`: take the installed pipeline, migrate what is stored, and keep what still holds."""

import sys
from pathlib import Path

import click

from guesswhat.cli import relocation
from guesswhat.cli.graph import Graph, renewed_graph
from guesswhat.cli.scaffold import install_scripts, run_in
from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.migration import add_new_keys, migrate
from guesswhat.config.params import load_params, load_stored_params
from guesswhat.config.yamlfile import read_yaml
from guesswhat.data.sources.coco.splitting import has_split_tiles
from guesswhat.jobs import commands, dvc, status
from guesswhat.jobs.origins import Snapshot
from guesswhat.jobs.shipped import EDITED, is_shipped
from guesswhat.jobs.tasks import OBJECTS, PREPARE, Task, all_tasks, needs
from guesswhat.storage.formats import write_text
from guesswhat.storage.params_writer import write_params
from guesswhat.storage.timing import Timing
from guesswhat.versions import VERSIONS


def update_project() -> None:
    if not paths.GRAPH.is_file():
        raise GuessWhatError(f"{Path.cwd()}: is not a project; run this in the project's folder")
    load_stored_params(Path())  # a fault in params.yaml is told before anything is changed
    is_checkout = Path("guesswhat").is_dir() and not Path("guesswhat").is_symlink()
    graph = None if is_checkout else renewed_graph(paths.GRAPH)
    _refuse_uncommitted_edits(graph)
    with commands.only_launcher():
        if graph:
            _install_pipeline(graph)
        if "cache.type=" not in dvc.call("config", "--list"):
            dvc.call("config", "cache.type", "copy")  # the stage `inputs` of dvc.yaml says why
        migrate_params()
        if any(path.exists() for path in (paths.GAMES, paths.MODELS, paths.ACQUIRED, relocation.OLD_SOURCE)):
            commands.look_at_files()
            relocation.relocate(snapshot := Snapshot())
            _keep(snapshot)


def _refuse_uncommitted_edits(graph: Graph | None) -> None:
    """Refuse to replace what git could not bring back. A checkout has no `graph` to install."""
    code = ["dvc.yaml", "stages"] if graph else ["dvc.yaml", "stages", "guesswhat"]
    edited = run_in(Path(), "git", "diff", "--name-only", "--relative", "HEAD", "--", *code).splitlines()
    if graph:  # a file that is already as it would be written has nothing to lose
        edited = [file for file in edited if Path(file).exists() and not is_shipped(file)]
        if paths.GRAPH.read_bytes() == graph.text.encode():
            edited = [file for file in edited if Path(file) != paths.GRAPH]
    if edited:
        raise GuessWhatError("commit these first, or undo your changes to them:\n" + "\n".join(edited))


def _install_pipeline(graph: Graph) -> None:
    write_text(paths.GRAPH.resolve(), graph.text)
    install_scripts(Path())
    relocation.remove_old_scripts()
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


def _keep(snapshot: Snapshot) -> None:
    """Have DVC record, as the present code's, the training that is of the present settings and versions."""
    kept, lost = list[Task](), dict[str, list[Task]]()
    for task in all_tasks(snapshot.params):
        is_off = task == OBJECTS and not snapshot.params.features.objects
        if is_off and PREPARE in kept and not task.origin.exists():  # the others need its folder
            run_in(Path(), sys.executable, "-m", "stages.objects")
        if task.script in VERSIONS and task.outputs[0].exists():
            if reason := _fault(task, snapshot, kept):
                lost.setdefault(reason, []).append(task)
            else:
                kept.append(task)
    if kept:
        dvc.stale(["inputs"])  # mends a damaged dvc.lock
        dvc.call("repro", "inputs")
        dvc.call("commit", "--force", *(task.name for task in kept))
        click.echo(f"Kept {status.grouped(kept)}")
    for reason, tasks in lost.items():
        click.echo(f"Not kept, because {reason}: {status.grouped(tasks)}")
    click.echo("`guesswhat run --dry-run` shows what is left to do")


def _fault(task: Task, snapshot: Snapshot, kept: list[Task]) -> str | None:
    if not (task.origin.exists() and task.timing.exists()):
        return "nothing shows that the present settings and code give it"
    if found := snapshot.differences(task):
        return f"of a change in {', '.join(found)}"
    if task == PREPARE and has_split_tiles(paths.GAMES):
        return "tiles of one photo lie in several splits"
    if Timing.load(task.timing).versions.get("guesswhat", "").endswith(EDITED):
        return "edited code made it"
    return None if set(needs(task, snapshot.params).upstream) <= set(kept) else "what it was made from is not"
