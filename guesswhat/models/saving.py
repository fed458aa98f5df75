"""Save a model with its settings and sizes, so that the file alone builds it again.

The file also records the rules of decoding that the model was validated with, so that a run plays the same
wherever it is loaded: `no_repeats` in QGen's file, and `stop_at` in the Guesser's.
"""

from collections.abc import Callable, Collection
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.plugins import is_plugin
from guesswhat.config.settings import DecodingSettings
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.models.base import Model, Sizes
from guesswhat.models.seeding import seeded
from guesswhat.storage.tensorfile import read_header, read_tensors, write_tensors

M = TypeVar("M", bound=Model)
_RULES = {each.name for each in fields(DecodingSettings)}
# A model is written in the oldest version that can hold it, so that its hash stays the same.
# Version 4 added these settings, and version 5 two sizes.
_NEWER = {"oracle": {"model"}, "qgen": {"batch_unit", "reduction", "clamp"}, "guesser": set[str]()}


def _needs_version_4(model: Model) -> bool:
    own, usual = vars(model.settings), vars(model.Settings())
    return model.is_released or any(own[name] != usual[name] for name in _NEWER[model.role])


def stored_settings(model: Model, decoding: DecodingSettings | None = None) -> dict[str, Any]:
    """Return the settings as the format lays them out. Their order is part of a file's hash."""
    settings, decoding = asdict(model.settings), decoding or DecodingSettings()
    if not settings.get("arguments"):
        settings.pop("arguments", None)
    if not _needs_version_4(model):
        settings = {name: value for name, value in settings.items() if name not in _NEWER[model.role]}
    if model.role == "qgen":
        kind = settings.pop("model")
        return settings | {"no_repeats": decoding.no_repeats, "model": kind}
    return settings | {"stop_at": decoding.stop_at} if model.role == "guesser" else settings


def save_model(
    model: Model, vocabulary: Vocabulary, folder: Path, decoding: DecodingSettings | None = None
) -> None:
    """Write `oracle.safetensors`, `guesser.safetensors` or `qgen.safetensors` into `folder`."""
    sizes = {name: n for name, n in model.sizes._asdict().items() if n or name not in ("ordinals", "crop")}
    header: dict[str, Any] = {
        "model": model.role,
        "settings": stored_settings(model, decoding),
        "sizes": sizes,
        "vocabulary": vocabulary.digest,
    }
    if model.sizes.box == 8:
        header["version"] = 4 if _needs_version_4(model) else 3
    write_tensors(folder / f"{model.role}.safetensors", "model", model.state_dict(), header)


def load_model(
    kind: type[M],
    vocabulary: Vocabulary,
    folder: Path,
    build: Callable[[Any, Sizes], M] | None = None,
    plugins: Collection[str] = (),
) -> M:
    """Return the model on the CPU, with dropout off. `build` picks among the subclasses of `kind`.

    A file can come from anyone, so a plug-in that it names is imported only if `plugins` names it too.
    """
    path = folder / f"{kind.role}.safetensors"
    tensors, header = read_tensors(path, "model")
    if header["model"] != kind.role:
        raise GuessWhatError(f"{path}: holds the model {header['model']}, not {kind.role}")
    if header["vocabulary"] != vocabulary.digest:
        raise GuessWhatError(f"{path}: trained with another vocabulary; train it again on these games")
    settings = read_settings(path)
    if ":" in (name := str(settings.get("model"))) and not (is_plugin(name) and name in plugins):
        raise GuessWhatError(
            f"{path}: this model needs the plug-in {name}, which you have not named. If you trust that "
            f"code, name it as {kind.role}.model in params.yaml, or give load_agent plugins=[{name!r}]"
        )
    with seeded(settings["seed"]):  # a plug-in may draw values that are not among its weights
        model = (build or kind)(kind.Settings(**settings), Sizes(**header["sizes"]))
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        raise GuessWhatError(f"{path}: its weights do not fit the model's present code. {error}") from error
    return model.eval()


def read_settings(path: Path) -> dict[str, Any]:
    return {
        name: value for name, value in read_header(path, "model")["settings"].items() if name not in _RULES
    }


def load_decoding(qgen: Path, guesser: Path) -> DecodingSettings:
    """Return the rules of decoding that were saved with the models in these two folders."""
    files = qgen / "qgen.safetensors", guesser / "guesser.safetensors"
    first, second = (read_header(file, "model")["settings"] for file in files)
    return DecodingSettings(first.get("no_repeats", False), second.get("stop_at"))
