"""The subcommands of `guesswhat`, with their options. Each one's docstring is its `--help`.

A *project* is a folder with params.yaml, dvc.yaml and the scripts in stages/, as `guesswhat init` makes it.
The subcommands only check their arguments and call the module that does the work. Most import that module
inside the function, so that `guesswhat --help` does not wait seconds for torch, pandas or matplotlib.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from guesswhat.cli.scaffold import create_project
from guesswhat.config import paths
from guesswhat.config.checks import refuse_output
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.presets import NAMES, apply_preset
from guesswhat.jobs.attempt import log_to_terminal


class _Group(click.Group):
    """A group of commands that shows expected errors as a message, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (GuessWhatError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Group)
@click.version_option(package_name="guesswhat")
def main() -> None:
    """Tempered Policy Gradient on the GuessWhat?! game. `guesswhat run` or `dvc repro` runs the pipeline."""


@main.command()
@click.argument("name", type=click.Choice(NAMES), required=False)
@click.option(
    "--seeds",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Repeat the whole study with N seeds, and add the controls. With no preset, nothing else changes.",
)
def preset(name: str | None, seeds: int | None) -> None:
    """Write a preset's values into params.yaml, keeping its comments.

    \b
    demo      Small models on generated scenes. It runs on a laptop, and needs no dataset.
    smoke     Tiny models, to try the pipeline in a minute or two. It downloads nothing.
    mini      Small models on 30,000 human games. Only their photos are downloaded.
    released  The whole dataset, as the authors' code trains on it. It needs a GPU.
    paper     The same, but as the paper's text describes. Its tempered methods can diverge,
              unless you add `tempered_gradient: true` to their entries.
    """
    if not (name or seeds):
        raise click.UsageError(f"Name one of {', '.join(NAMES)}, or give --seeds")
    for change in apply_preset(name, paths.PARAMS, seeds):
        click.echo(change)
    content = f"the {name} preset" if name else f"{seeds} seeds"
    click.echo(f"params.yaml holds {content}. Next: guesswhat run")


@main.command()
@click.option("--json", "wants_json", is_flag=True, help="Print one JSON object.")
def doctor(wants_json: bool) -> None:
    """Check this machine, and tell the time, memory and disk that `dvc repro` will need.

    It times a few real steps of each stage at the settings in params.yaml. That takes about two minutes, and
    downloads nothing. The exit status is 1 if there is a problem.
    """
    # The doctor must download nothing, but building an image network from the Hugging Face hub would fetch
    # its configuration. The hub's library reads this variable when it is imported, so set it first.
    os.environ["HF_HUB_OFFLINE"] = "1"
    from guesswhat.cli.doctor import as_json, as_text, examine_project

    log_to_terminal()
    findings = examine_project()
    if wants_json:
        click.echo(json.dumps(as_json(findings), indent=2))
    else:
        click.echo(as_text(findings))
    sys.exit(1 if findings.problems else 0)


@main.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1)
def run(arguments: tuple[str, ...]) -> None:
    """Bring the results and the report up to date, with the jobs side by side on this machine or Slurm."""
    _require_current_project()
    # All the arguments, even `--help`, are passed on to the project's script stages/launch.py. That script
    # replaces this process instead of running as its child, so that Ctrl-C and `kill` reach it directly.
    os.execv(sys.executable, [sys.executable, "-m", "stages.launch", *arguments])


@main.command()
def clean() -> None:
    """Free disk space: delete the stored results that this workspace does not use.

    The tuning trials, running jobs, checkpoints and the inputs of those are all kept.
    """
    _require_current_project()
    _use_the_projects_library()
    from guesswhat.config.params import load_params
    from guesswhat.jobs import commands

    click.echo(commands.clean(load_params()))


@main.command()
@click.argument("path", type=click.Path(path_type=Path))
def inspect(path: Path) -> None:
    """Check games or a COCO export, and print a summary as JSON. PATH is the folder, or one file."""
    from guesswhat.data.sources.inspection import inspect_path

    click.echo(json.dumps(inspect_path(path), indent=2, ensure_ascii=False))


@main.command()
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("target", type=click.Path(path_type=Path))
def convert(source: Path, target: Path) -> None:
    """Write the games of SOURCE to the new file TARGET in layout B, for the dataset authors' loader."""
    refuse_output("TARGET", target)
    # The dataset was published in two JSON layouts, A and B; data/sources/layouts.py describes both.
    from guesswhat.data.sources.conversion import convert_to_layout_b

    count = convert_to_layout_b(source, target)
    click.echo(f"{target} holds {count:,} games in layout B")


@main.command()
def experiments() -> None:
    """List this commit's finished experiments, with the settings that differ and each method's success."""
    from guesswhat.cli.experiments import experiments_table

    click.echo(experiments_table())


@main.command("sweep")
@click.argument("key")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="sweep.png",
    show_default=True,
    help="A .png, .pdf or .svg file. The numbers go into a .csv file beside it.",
)
def plot_sweep(key: str, out: Path) -> None:
    """Plot success against the setting KEY, over the finished experiments of this commit."""
    if out.suffix not in (".png", ".pdf", ".svg"):
        raise GuessWhatError(f"--out: {out} is not allowed; name a .png, .pdf or .svg file")
    refuse_output("--out", out)
    from guesswhat.cli.experiments import finished_experiments
    from guesswhat.report.sweep import sweep, write_sweep
    from guesswhat.report.terminal import plain_table

    points = sweep(finished_experiments(), key)
    table = write_sweep(points, key, out)  # writes the plot and the CSV, and returns the CSV's rows
    shown_rows = []  # the same rows, heading included, without two columns
    for value, validation, test, experiment, _method, other_settings, _data in table:
        shown_rows.append([value, validation, test, experiment, other_settings])
    click.echo(plain_table(shown_rows))
    click.echo(f"The plot is {out}")


@main.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--together",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.png",
    help="Write no summaries, and draw one figure of all the studies instead.",
)
def summarize(folders: tuple[Path, ...], together: Path | None) -> None:
    """Write the summary and the figure of each study in FOLDERS, with no model and no training.

    A folder must hold params.yaml, reports/runs.csv and reports/curves/rl.csv, as a project does. If it also
    has reports/origin.json, the settings are checked against that.
    """
    from guesswhat.report.saved_study import write_summary, write_together

    if not together:
        for folder in folders:
            click.echo(f"The summary is {write_summary(folder)}")
        return
    if together.suffix != ".png":
        raise GuessWhatError(f"--together: {together} is not allowed; name a .png file")
    refuse_output("--together", together)
    write_together(folders, together)
    click.echo(f"The figure is {together}")


@main.command()
@click.option(
    "--jobs", type=click.IntRange(1), help="How many jobs may run at once. It overrides launch.jobs."
)
@click.option("--dry-run", is_flag=True, help="List the trials, and stop there.")
def tune(jobs: int | None, dry_run: bool) -> None:
    """Tune every method on validation, and write the chosen values into params.yaml.

    Each entry gets the same number of trials, over the grid under `tune`. The trials run side by side, as
    the jobs of `guesswhat run` do. Run this again to go on after an interruption.
    """
    _use_the_projects_library()
    from guesswhat.cli.tune import tune_project

    tune_project(jobs, dry_run)


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--preset", "name", type=click.Choice(NAMES), default="demo", show_default=True)
def init(folder: Path, name: str) -> None:
    """Make a project, with git and DVC, in a new or empty FOLDER."""
    create_project(folder, name)
    click.echo(f"{folder} holds the {name} preset. Next: go there, and run `guesswhat run`")


@main.command()
def update() -> None:
    """Bring this project in step with the installed package, and keep the training that still holds.

    Run it after an upgrade.
    """
    # A project's folder `guesswhat` is either its own copy of the library, or a symlink to the installed one.
    # A symlink may still point to the old release. The update renews it, and so must not run the code there.
    if not Path("guesswhat").is_symlink():
        _use_the_projects_library()
    from guesswhat.cli.update import update_project

    update_project()


@main.command()
@click.argument(
    "photos", metavar="[PHOTO_OR_FOLDER]", required=False, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--agent",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Play with this exported agent, with no project.",
)
@click.option("--terminal", is_flag=True, help="Play in this terminal, with no browser.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Whoever can reach it can play and save.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    show_default=True,
    help="The port to listen on; 0 takes a free one.",
)
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    default="played.jsonl",
    show_default=True,
    help="The file that saved games are added to.",
)
def play(photos: Path | None, agent: Path | None, terminal: bool, host: str, port: int, save: Path) -> None:
    """Play with this project's agent, on its test pictures or on your own photos."""
    refuse_output("--save", save)
    from guesswhat import load_agent  # torch takes seconds to import
    from guesswhat.play.arena import Arena
    from guesswhat.play.photos import find_photos
    from guesswhat.play.project import TrainedProject, named_plugins

    files = find_photos(photos) if photos else []
    # An `Arena` holds the players, the pictures and the games, for the web page and the terminal alike.
    # `TrainedProject` is an arena that takes them from this project. An agent from the option `--agent` may
    # need plug-ins (the user's own code). It may import only those that the params.yaml here names.
    if agent:
        arena = Arena(load_agent(agent, named_plugins(Path())), save, files)
    else:
        arena = TrainedProject(Path(), save, files)
    if len(files) == 1:
        arena.scene(0)  # load the photo now, so that a file that is no picture is refused at once

    if terminal:
        from guesswhat.play.terminal import play_in_terminal

        play_in_terminal(arena)
    else:
        from guesswhat.play.server import listen

        server = listen(arena, host, port)
        click.echo(f"Play at http://{host}:{server.port}/ (Ctrl-C ends it)")
        server.serve_forever()


def _use_the_projects_library() -> None:
    """Make sure that this process runs the same copy of the library as the project's stages do.

    A project may have its own copy of the library in its folder. A stored result is reused only if it was
    made by the same code, so running another copy could make every result look outdated. If this process
    has imported another copy, it is replaced by `python -m guesswhat`, which imports the project's copy and
    starts the command again. So call this function before doing any work.
    """
    library = Path("guesswhat")
    if library.exists() and library.resolve() != paths.PACKAGE:
        os.execv(sys.executable, [sys.executable, "-m", "guesswhat", *sys.argv[1:]])
    sys.path.insert(0, str(Path.cwd()))  # so that the jobs can import the project's `stages`
    log_to_terminal()


def _require_current_project() -> None:
    """Raise an error unless the working folder is a project that has this release's scripts."""
    if not Path("stages/models.py").exists():  # the projects of earlier releases lack this script
        raise GuessWhatError(
            "run this in the project's folder; if an earlier release made it, run `guesswhat update` first"
        )
