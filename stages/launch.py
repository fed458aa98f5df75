"""What `guesswhat run` runs. DVC takes one stage after another; this does the long ones side by side."""

import click

from guesswhat.config.params import load_params
from guesswhat.jobs import commands, slurm
from guesswhat.jobs.stage import Stage


@click.command(cls=Stage)
@click.argument("stages", nargs=-1)
@click.option("--jobs", type=click.IntRange(1), help="Jobs at once, in the place of launch.jobs.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and why, and stop there.")
@click.option(
    "--status", "action", flag_value="status", help="Show what is done, running, failed and waiting."
)
@click.option("--fetch", "action", flag_value="fetch", help="Only download the data and the weights.")
@click.option("--cancel", "action", flag_value="cancel", help="Cancel this project's jobs in Slurm.")
def main(stages: tuple[str, ...], jobs: int | None, dry_run: bool, action: str | None) -> None:
    """Bring STAGES, or the whole project, up to date. The stale work runs side by side: here, or on Slurm."""
    if dry_run and action:
        raise click.UsageError(f"--dry-run does not go with --{action}")
    if action == "status":
        return click.echo(commands.overview())
    with commands.only_launcher():
        if action == "cancel":
            click.echo(commands.cancel())
        elif action == "fetch":
            commands.launch(["prepare"], jobs)
            slurm.fetch(load_params())
            click.echo("The data and the weights are here")
        else:
            click.echo(commands.launch(stages, jobs, dry_run))


if __name__ == "__main__":
    main()
