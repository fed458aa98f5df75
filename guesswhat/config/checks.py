"""What params.yaml must satisfy beyond its values: its plug-ins and its paths."""

from pathlib import Path

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.migration import NEW_KEYS
from guesswhat.config.params import Params
from guesswhat.config.paths import at_home
from guesswhat.config.plugin_checks import plugin_faults
from guesswhat.config.schema import nearest
from guesswhat.config.settings import DETECTIONS
from guesswhat.config.yamlfile import likely_slips, read_yaml

# Those of the presets and the studies. To check another name, timm is imported, which takes seconds.
_KNOWN_BACKBONES = "vgg16", "mobilenetv3_small_100.lamb_in1k", "resnet18.a1_in1k"


def refuse_output(key: str, path: Path, project: Path = Path()) -> None:
    if output := paths.output_around(path, project):
        raise GuessWhatError(
            f"{key}: {path} lies in {output}, which is written anew whenever its stage runs. "
            "Keep your own files elsewhere, such as in data/raw"
        )


def check_files(params: Params) -> None:
    if faults := [*likely_slips(paths.PARAMS), *plugin_faults(params)]:
        raise GuessWhatError("\n".join(f"{paths.PARAMS}: {fault}" for fault in faults))
    data, features = params.data, params.features
    own = {
        "data.path": data.path,
        "download.folder": params.download.folder,
        "features.weights": features.weights,
    }
    for key, path in own.items():
        if path:
            refuse_output(f"{paths.PARAMS}: {key}", at_home(path), at_home())
    if data.path and not (
        at_home(data.path).is_dir() or (data.source == "coco" and at_home(data.path).is_file())
    ):
        kind = "a folder or a file" if data.source == "coco" else "a folder"
        raise GuessWhatError(f"{paths.PARAMS}: data.path: {data.path} is not {kind}")
    if features.weights and features.backbone != "none" and not at_home(features.weights).is_file():
        raise GuessWhatError(f"{paths.PARAMS}: features.weights: {features.weights} is not a file")
    if at_home(features.detector).exists():  # transformers would load it, and no stage would see it change
        raise GuessWhatError(
            f"{paths.PARAMS}: features.detector: {features.detector} is a path; name a model on the hub"
        )
    if features.has_network and features.backbone not in _KNOWN_BACKBONES:
        _check_timm_name(features.backbone)


def check_keys() -> None:
    """DVC would refuse a stage for a key that is missing, but only once the stage had run."""
    content = read_yaml(paths.PARAMS)
    if lacking := [f"{name}.{key}" for name, key, _ in NEW_KEYS if key not in content[name]]:
        raise GuessWhatError(f"{paths.PARAMS}: lacks {', '.join(lacking)}; `guesswhat update` adds them")


def refuse_keyless_results() -> None:
    """Without their keys, the finished results of release 0.1 would all be trained again."""
    if paths.OF_RELEASE_0_1.exists():
        raise GuessWhatError("this project has results of release 0.1; `guesswhat update` keeps them")


def _check_timm_name(name: str) -> None:
    import timm

    known = ["none", DETECTIONS, "vgg16", *timm.list_models(), *timm.list_pretrained()]
    if name not in known and ":" not in name:  # a prefix such as hf-hub: names a model outside timm's list
        raise GuessWhatError(
            f"{paths.PARAMS}: features.backbone: {name!r} is not allowed; "
            f"use vgg16, detections, none or the name of a timm model{nearest(name, known)}"
        )
