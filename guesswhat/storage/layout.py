"""Find stored results, also where an earlier release put them, before `guesswhat update` has moved them."""

from pathlib import Path

from guesswhat.config import paths

OLD_ACQUIRED, OLD_REPLICATES = Path("data/raw"), Path("data/replicates")


def acquired(project: Path) -> Path:
    is_old = not (project / paths.ACQUIRED).exists() and (project / OLD_ACQUIRED / "source.json").exists()
    return project / (OLD_ACQUIRED if is_old else paths.ACQUIRED)


def pretrained(project: Path, seed: int) -> Path:
    """Return the folder of the models that this seed's runs started from."""
    places = [project / each for each in (paths.models(seed), OLD_REPLICATES / str(seed), paths.MODELS)]
    return next((place for place in places if (place / "oracle").is_dir()), places[0])


def oracle_of(project: Path, run: Path) -> Path:
    """A run holds a copy of its Oracle, unless all the seeds shared one."""
    return run if (run / "oracle.safetensors").exists() else project / paths.MODELS / "oracle"


def pretrained_seeds(project: Path) -> list[int]:
    return sorted(int(each.name) for each in (project / paths.MODELS).glob("*") if each.name.isdigit())
