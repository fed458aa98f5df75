"""Save a model with its settings and sizes, so that the file alone builds it again."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from guesswhat.data.vocabulary import Vocabulary
from guesswhat.errors import GuessWhatError
from guesswhat.models.base import Model, Sizes
from guesswhat.tensorfile import read_tensors, write_tensors

M = TypeVar("M", bound=Model)


def save_model(model: Model, vocabulary: Vocabulary, folder: Path) -> None:
    """Write `oracle.safetensors`, `guesser.safetensors` or `qgen.safetensors` into `folder`."""
    header: dict[str, Any] = {
        "model": model.role,
        "settings": asdict(model.settings),
        "sizes": model.sizes._asdict(),
        "vocabulary": vocabulary.digest,
    }
    write_tensors(folder / f"{header['model']}.safetensors", "model", model.state_dict(), header)


def load_model(
    kind: type[M], vocabulary: Vocabulary, folder: Path, build: Callable[[Any, Sizes], M] | None = None
) -> M:
    """Return the model on the CPU, with dropout off. `build` picks among the subclasses of `kind`."""
    path = folder / f"{kind.role}.safetensors"
    tensors, header = read_tensors(path, "model")
    if header["model"] != kind.role:
        raise GuessWhatError(f"{path}: holds the model {header['model']}, not {kind.role}")
    if header["vocabulary"] != vocabulary.digest:
        raise GuessWhatError(f"{path}: trained with another vocabulary; train it again on these games")
    model = (build or kind)(kind.Settings(**header["settings"]), Sizes(**header["sizes"]))
    model.load_state_dict(tensors)
    return model.eval()
