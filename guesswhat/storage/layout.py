"""Find a project's results, whether they lie where this release puts them or where an earlier one did.

The code that loads agents and games uses this, so that an old project opens before `guesswhat update` has
moved its files. In each function, `project` is the project's root folder.
"""

from pathlib import Path

from guesswhat.config import paths

OLD_ACQUIRED = Path("data/raw")  # now data/acquired
OLD_SEED_FOLDERS = Path("data/replicates")  # now data/models, with a subfolder for each seed in both


def acquired_folder(project: Path) -> Path:
    """Return the folder with source.json, the record of where the raw games and pictures are."""
    if not (project / paths.ACQUIRED).exists() and (project / OLD_ACQUIRED / "source.json").exists():
        return project / OLD_ACQUIRED
    return project / paths.ACQUIRED


def pretrained_folder(project: Path, seed: int) -> Path:
    """Return the folder of the pretrained models that this seed's RL runs started from."""
    present_folder = project / paths.models_folder(seed)
    old_folder = project / OLD_SEED_FOLDERS / str(seed)
    old_shared_folder = project / paths.MODELS  # in early releases all the seeds shared one set of models
    for folder in (present_folder, old_folder, old_shared_folder):
        if (folder / "oracle").is_dir():
            return folder
    return present_folder  # nothing was found, so the caller's error should name the present layout


def oracle_of(project: Path, run: Path) -> Path:
    """Return the folder of the Oracle that the RL run in the folder `run` trained with.

    A run holds a copy of its Oracle, unless it is from a release in which all the seeds shared one Oracle.
    """
    if (run / "oracle.safetensors").exists():
        return run
    return project / paths.MODELS / "oracle"


def pretrained_seeds(project: Path) -> list[int]:
    """Return the seeds that have a folder of pretrained models in data/models."""
    names = [folder.name for folder in (project / paths.MODELS).glob("*")]
    return sorted(int(name) for name in names if name.isdigit())
