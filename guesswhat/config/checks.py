"""Check that the files, pretrained networks and plug-ins (the user's own code) named in params.yaml exist.

The pipeline's first stage, `check`, calls these functions, so that a mistake stops a run before any training.
They are not part of `load_params`, because stored results must open on a machine that lacks those files.
"""

from pathlib import Path

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.migration import NEW_KEYS
from guesswhat.config.params import Params, error_in
from guesswhat.config.plugin_checks import plugin_errors
from guesswhat.config.schema import nearest
from guesswhat.config.settings import DETECTIONS, DataSettings, FeatureSettings
from guesswhat.config.yamlfile import likely_mistakes, read_yaml

# The image networks that we use ourselves. Any other name is looked up in timm, whose import takes seconds.
_KNOWN_BACKBONES = ("vgg16", "mobilenetv3_small_100.lamb_in1k", "resnet18.a1_in1k")


def check_files(params: Params) -> None:
    """Raise an error if params.yaml has a likely typo, or names a plug-in or a path that cannot be used."""
    errors = [*likely_mistakes(paths.PARAMS), *plugin_errors(params)]
    if errors:
        raise error_in(paths.PARAMS, errors)
    users_paths = {
        "data.path": params.data.path,
        "download.folder": params.download.folder,
        "features.weights": params.features.weights,
    }
    users_paths |= {f"methods.{name}.start_from": file for name, file in params.start_files.items()}
    project = paths.path_in_users_project()
    for key, path in users_paths.items():
        if path:
            refuse_output(f"{paths.PARAMS}: {key}", paths.path_in_users_project(path), project)
    _check_data_path(params.data)
    _check_features(params.features)
    _check_start_files(params)


def check_keys() -> None:
    """Raise an error if params.yaml lacks an optional key that dvc.yaml lists as a stage's parameter.

    DVC would fail on the missing key too, but only after it had spent the time to run that stage.
    """
    content = read_yaml(paths.PARAMS)
    lacking = [f"{section}.{key}" for section, key, _ in NEW_KEYS if key not in content[section]]
    if lacking:
        raise GuessWhatError(f"{paths.PARAMS}: lacks {', '.join(lacking)}; `guesswhat update` adds them")


def refuse_output(key: str, path: Path, project: Path = Path()) -> None:
    """Raise an error if the user's path lies inside an output of the pipeline, where a run would delete it.

    `key` names the setting or the option that gave the path, for the error message.
    """
    output = paths.output_containing(path, project)
    if output:
        raise GuessWhatError(
            f"{key}: {path} lies in {output}, which is written anew whenever its stage runs. "
            "Keep your own files elsewhere, such as in data/raw"
        )


def refuse_keyless_results() -> None:
    """Raise an error if the project still has results of release 0.1.

    Later releases reuse a result only if it is stored under a hash of all that it was made from. The old
    results have no such hash until `guesswhat update` gives them one, so a run would train them all again.
    """
    if paths.RELEASE_0_1_MARKER.exists():
        raise GuessWhatError("this project has results of release 0.1; `guesswhat update` keeps them")


def _check_data_path(data: DataSettings) -> None:
    """Raise an error unless `data.path` is a folder, or else the annotation file of the source `coco`."""
    if not data.path:
        return
    path = paths.path_in_users_project(data.path)
    may_be_file = data.source == "coco"
    if not (path.is_dir() or (may_be_file and path.is_file())):
        kind = "a folder or a file" if may_be_file else "a folder"
        raise GuessWhatError(f"{paths.PARAMS}: data.path: {data.path} is not {kind}")


def _check_start_files(params: Params) -> None:
    """Raise an error if a method's `start_from` is neither a questioner nor a file."""
    for name, file in params.start_files.items():
        if not paths.path_in_users_project(file).is_file():
            raise GuessWhatError(
                f"{paths.PARAMS}: methods.{name}.start_from: {file} is neither an entry of `questioners` "
                f"nor a file{nearest(file, params.questioners)}"
            )


def _check_features(features: FeatureSettings) -> None:
    """Raise an error if the backbone, its weights or the detector cannot be loaded as they are named."""
    uses_weights = features.backbone != "none"
    if uses_weights and features.weights and not paths.path_in_users_project(features.weights).is_file():
        raise GuessWhatError(f"{paths.PARAMS}: features.weights: {features.weights} is not a file")
    # If a local folder has the detector's name, Hugging Face's transformers loads that folder instead of the
    # model on the hub. No stage tracks such a folder, so a change in it would leave outdated results in use.
    if paths.path_in_users_project(features.detector).exists():
        raise GuessWhatError(
            f"{paths.PARAMS}: features.detector: {features.detector} is a path; name a model on the hub"
        )
    if features.has_network and features.backbone not in _KNOWN_BACKBONES:
        _check_timm_name(features.backbone)


def _check_timm_name(name: str) -> None:
    """Raise an error if the library timm has no model of this name."""
    import timm

    known = ["none", DETECTIONS, "vgg16", *timm.list_models(), *timm.list_pretrained()]
    if name not in known and ":" not in name:  # a prefix such as hf-hub: names a model outside timm's list
        raise GuessWhatError(
            f"{paths.PARAMS}: features.backbone: {name!r} is not allowed; "
            f"use vgg16, detections, none or the name of a timm model{nearest(name, known)}"
        )
