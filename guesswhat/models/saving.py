"""Save and load a model as one safetensors file, whose header holds the settings and sizes that build it.

The header also records the decoding rules that the model was validated with, so that a trained agent plays
the same wherever it is loaded. `no_repeats` (never ask a question twice) is stored among the settings of
QGen, the question generator. `stop_at` (stop asking once the Guesser is this sure) is among the Guesser's.

Files of older format versions lack some settings and sizes, which then take their defaults.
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

ModelType = TypeVar("ModelType", bound=Model)

_DECODING_RULES = {field.name for field in fields(DecodingSettings)}


def save_model(
    model: Model, vocabulary: Vocabulary, folder: Path, decoding: DecodingSettings | None = None
) -> None:
    """Write `oracle.safetensors`, `guesser.safetensors` or `qgen.safetensors` into `folder`."""
    header = {
        "model": model.role,
        "settings": stored_settings(model, decoding),
        "sizes": model.sizes._asdict(),
        "vocabulary": vocabulary.digest,
    }
    write_tensors(folder / f"{model.role}.safetensors", "model", model.state_dict(), header)


def stored_settings(model: Model, decoding: DecodingSettings | None = None) -> dict[str, Any]:
    """Return the settings to store in the model's header: its own, plus any decoding rule that it carries."""
    decoding = decoding or DecodingSettings()
    settings = asdict(model.settings)
    if model.role == "qgen":
        settings["no_repeats"] = decoding.no_repeats
    if model.role == "guesser":
        settings["stop_at"] = decoding.stop_at
    return settings


def load_model(
    kind: type[ModelType],
    vocabulary: Vocabulary,
    folder: Path,
    build: Callable[[Any, Sizes], ModelType] | None = None,
    plugins: Collection[str] = (),
) -> ModelType:
    """Return the model of the class `kind` that is stored in `folder`, on the CPU and with dropout off.

    `build`, such as `new_qgen`, picks the subclass that the stored settings name; by default `kind` itself
    is built. The settings may name a *plug-in*, which is a user's own class. Importing a class runs its code,
    and a model's file can come from anyone. So a plug-in is imported only if the caller lists it in
    `plugins`.
    """
    path = folder / f"{kind.role}.safetensors"
    tensors, header = read_tensors(path, "model")
    if header["model"] != kind.role:
        raise GuessWhatError(f"{path}: holds the model {header['model']}, not {kind.role}")
    if header["vocabulary"] != vocabulary.digest:
        raise GuessWhatError(f"{path}: trained with another vocabulary; train it again on these games")

    settings = read_settings(path)
    name = str(settings.get("model"))
    is_import_path = ":" in name  # as in plugins.MODULE:CLASS, unlike a built-in kind such as "lstm"
    is_trusted = is_plugin(name) and name in plugins
    if is_import_path and not is_trusted:
        raise GuessWhatError(
            f"{path}: this model needs the plug-in {name}, which you have not named. If you trust that "
            f"code, name it as {kind.role}.model in params.yaml, or give load_agent plugins=[{name!r}]"
        )

    build = build or kind
    # A plug-in's constructor may draw random values that are not saved with its weights. The stored seed
    # makes those values the same at every load.
    with seeded(settings["seed"]):
        model = build(kind.Settings(**settings), Sizes(**header["sizes"]))
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        raise GuessWhatError(f"{path}: its weights do not fit the model's present code. {error}") from error
    return model.eval()


def read_settings(path: Path) -> dict[str, Any]:
    """Return the settings that build the model in this file, without the decoding rules."""
    stored = read_header(path, "model")["settings"]
    return {name: value for name, value in stored.items() if name not in _DECODING_RULES}


def load_decoding(qgen: Path, guesser: Path) -> DecodingSettings:
    """Return the decoding rules that were saved with the QGen and the Guesser in these two folders."""
    qgen_settings = read_header(qgen / "qgen.safetensors", "model")["settings"]
    return DecodingSettings(no_repeats=qgen_settings.get("no_repeats", False), stop_at=load_stop_at(guesser))


def load_stop_at(guesser: Path) -> float | None:
    """Return the `stop_at` that was saved with the Guesser in this folder."""
    return read_header(guesser / "guesser.safetensors", "model")["settings"].get("stop_at")
