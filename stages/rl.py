"""The `rl` stage."""

import shutil

import click

from stages import paths
from stages.adoption import launched_path
from stages.params import load_params
from stages.wiring import Stage


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int)
def main(method: str, seed: int) -> None:
    """Train QGen and the Guesser by self-play, or adopt that very run if the launcher has finished it."""
    params, folder, timing = load_params(), paths.run(method, seed), paths.run_timing(method, seed)
    if (launched := launched_path(params, method, seed)).is_dir():
        shutil.copytree(launched / "run", folder, dirs_exist_ok=True)
        timing.parent.mkdir(exist_ok=True)
        shutil.copyfile(launched / "timing.json", timing)
        shutil.rmtree(launched.rename(launched.with_suffix(".adopted")))  # never half there under its name
        click.echo(f"Adopted {launched}")
        return
    from stages.rl_run import train  # adopting needs no torch

    for _ in train(params, method, seed, folder, timing):
        pass


if __name__ == "__main__":
    main()
