"""Hashes of the user's own files and plug-ins. DVC watches these, as no dependency can follow a setting."""

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.plugins import source_files
from guesswhat.storage.formats import sha256


def plugin_hashes(params: Params) -> dict[str, dict[str, str]]:
    """By file of data/plugins, so that an edit reaches just the stages that use the plug-in."""
    used = {name: list(getattr(params, name).plugins.values()) for name in ("qgen", "guesser")}
    used |= {f"rl-{name}": params.plugins_of(method) for name, method in params.methods.items()}
    return {name: {file.as_posix(): sha256(file) for file in source_files(own)} for name, own in used.items()}


def input_hashes(params: Params) -> dict[str, str | None]:
    """By file of data/inputs."""
    found: dict[str, str | None] = dict.fromkeys(("games", "pictures", "weights"))
    if not (params.data.path or params.features.weights):
        return found
    from guesswhat.data.sources.coco.export import Export  # these are slow to import
    from guesswhat.data.sources.fingerprints import Fingerprints

    folder, sees = params.data.path and paths.at_home(params.data.path), params.features.backbone != "none"
    with Fingerprints(paths.at_home(paths.HASHES)) as prints:
        if folder and params.data.source == "coco":  # its pictures decide the splits, even in blind play
            found["games"] = prints.of_export(export := Export.find(folder))
            found["pictures"] = prints.of_pictures(export.folder)
        elif folder:
            found["games"] = prints.of_games(folder)
            found["pictures"] = prints.of_pictures(folder) if sees else None
        if params.features.weights and sees:
            found["weights"] = prints.of_file(paths.at_home(params.features.weights))
    return found
