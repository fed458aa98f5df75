"""Hold results against what they were made from. DVC decides what is stale; this refuses what it missed."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, parse_params
from guesswhat.config.plugins import source_files
from guesswhat.config.settings import DETECTIONS
from guesswhat.config.yamlfile import read_yaml
from guesswhat.jobs.tasks import DETECT, FEATURES, OBJECTS, Task, needs, upstream_of
from guesswhat.storage.formats import read_json, sha256
from guesswhat.storage.origin import Origin, digest, value_of
from guesswhat.versions import VERSIONS


def plugin_hashes(params: Params) -> dict[str, dict[str, str]]:
    """By file of data/plugins, so that an edit reaches just the stages that use the plug-in."""
    used = {name: list(getattr(params, name).plugins.values()) for name in ("oracle", "qgen", "guesser")}
    used |= {f"rl-{name}": params.plugins_of(method) for name, method in params.methods.items()}
    hearers = used["oracle"] + used["guesser"]
    used |= {f"rl-{name}": [*own.plugins.values(), *hearers] for name, own in params.questioners.items()}
    return {name: {file.as_posix(): sha256(file) for file in source_files(own)} for name, own in used.items()}


def input_hashes(params: Params) -> dict[str, str | None]:
    """By file of data/inputs. DVC watches these hashes, since no dependency can follow a setting."""
    found: dict[str, str | None] = dict.fromkeys(("games", "pictures", "weights"))
    if not (params.data.path or params.features.weights):
        return found
    from guesswhat.data.sources.coco.export import Export  # these are slow to import
    from guesswhat.data.sources.fingerprints import Fingerprints

    folder, sees = params.data.path and paths.at_home(params.data.path), params.reads_pictures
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


class Snapshot:
    """params.yaml and the plug-ins, read once. A stage works from one, so it never mixes two states."""

    def __init__(self) -> None:
        self.content = read_yaml(paths.PARAMS)
        self.params = parse_params(self.content)
        self.plugins = plugin_hashes(self.params)

    def origin(self, task: Task) -> Origin:
        """Return what the task would be made from now."""
        own = needs(task, self.params)
        # What is switched off is left out of the record, so that results from before its key still fit.
        params, settings = self.params, {key: value_of(self.content, key) for key in own.settings}
        is_on = {
            "data.colours": params.data.colours,
            "data.ordinals": params.data.ordinals,
            "features.detector": task != FEATURES or params.features.backbone == DETECTIONS,
            OBJECTS: params.features.objects,
        }
        if task == DETECT:
            settings["the detector in use"] = params.detector_in_use
        inputs = [path for other in own.upstream if is_on.get(other, True) for path in other.outputs]
        inputs += [paths.INPUTS / f"{name}.json" for name in own.watched]
        return Origin(
            task.name,
            VERSIONS.get(task.script, 1),
            {key: value for key, value in settings.items() if is_on.get(key, True)},
            {file: sha for name in own.plugins for file, sha in self.plugins.get(name, {}).items()},
            {path.as_posix(): digest(path) for path in inputs},
        )

    def differences(self, task: Task) -> list[str]:
        """Name all in which the task's stored result is not of the present settings and inputs."""
        return Origin.load(task.origin).differences(with_outputs(self.origin(task), task))

    def check_upstream(self, task: Task) -> None:
        """What an earlier release stored has no record, and passes."""
        if task.method:
            self.params.check_entry(
                "methods" if task.stage in ("rl", "score") else "questioners", task.method
            )
        for other in upstream_of([task], self.params)[:-1]:
            if other.origin.exists() and (found := self.differences(other)):
                output = (other.outputs or [paths.REPORTS])[0]
                raise GuessWhatError(
                    f"{output}: was not made from the present settings and inputs; it differs in "
                    f"{', '.join(found)}. Make it again: dvc repro --force --single-item {other.name}"
                )

    def check_unchanged(self, task: Task, origin: Origin) -> None:
        """DVC records what it finds when a stage has ended, so that must be what the stage began with."""
        now, own = Snapshot(), needs(task, self.params)
        found = origin.differences(now.origin(task))
        if own.watched and paths.INPUTS.exists():
            hashes = input_hashes(now.params)
            found += [
                f"your {name}"
                for name in own.watched
                if hashes[name] != _read(paths.INPUTS, name, "fingerprint", "sha256")
            ]
        if "DVC_STAGE" in os.environ:
            found += [
                "its plug-ins"
                for name in own.plugins
                if now.plugins.get(name) != _read(paths.PLUGINS, name, "plugins", "files")
            ]
        if found:
            raise changed_meanwhile(task, ", ".join(dict.fromkeys(found)))


def _read(folder: Path, name: str, kind: str, key: str) -> Any:
    return read_json(folder / f"{name}.json", kind)[key]


def changed_meanwhile(task: Task, what: str) -> GuessWhatError:
    return GuessWhatError(f"{task.name}: {what} changed meanwhile; run it again")


def with_outputs(origin: Origin, task: Task, root: Path = Path()) -> Origin:
    return replace(origin, outputs={path.as_posix(): digest(root / path) for path in task.outputs})
