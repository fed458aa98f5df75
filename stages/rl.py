"""The `rl` stage."""

import shutil

import click

from guesswhat.config import paths
from guesswhat.config.params import load_params
from guesswhat.storage.formats import replacing
from stages.common.progress import finish, progress_folder
from stages.common.wiring import Stage


@click.command(cls=Stage)
@click.argument("method")
@click.argument("seed", type=int)
def main(method: str, seed: int) -> None:
    """Train QGen and the Guesser by self-play, or adopt that very run if the launcher has finished it."""
    params, progress = load_params(), progress_folder("rl", method, seed)
    if (progress / "timing.json").exists():
        click.echo(f"Adopted {progress}")
    else:
        from stages.common.rl_run import train  # adopting needs no torch

        for _ in train(params, method, seed, progress):
            pass
    copies = {file: paths.run(method, seed) / file.name for file in (progress / "run").glob("*")}
    for source, target in (copies | {progress / "timing.json": paths.run_timing(method, seed)}).items():
        with replacing(target) as scratch:
            shutil.copyfile(source, scratch)
    finish(progress)


if __name__ == "__main__":
    main()
