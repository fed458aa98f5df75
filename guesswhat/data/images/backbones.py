"""The networks that turn a picture into a vector, each with the preprocessing that it was trained on."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from torch import Tensor, nn
from torchvision import models, transforms

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import FeatureSettings
from guesswhat.storage.formats import sha256
from guesswhat.storage.tensorfile import read_tensors, write_tensors

VGG16_ON_THE_HUB = "timm/vgg16.tv_in1k"
_TIMM_LAYERS = {"pre_logits.fc1": "classifier.0", "pre_logits.fc2": "classifier.3", "head.fc": "classifier.6"}


class Backbone(NamedTuple):
    network: nn.Module
    resize: Callable[[Image.Image], Tensor]  # to bytes [3, side, side]
    squash: Callable[[Image.Image], Tensor]  # the same, with all of the picture whatever `fit` is
    mean: tuple[float, ...]
    std: tuple[float, ...]
    weights_sha256: str | None = None  # of the user's file of weights, if the network came from one
    crop_mode: str = "center"  # timm's name for the way in which `resize` crops


def load_backbone(
    settings: FeatureSettings, kept: dict[str, Tensor] | None = None, crop_mode: str | None = None
) -> Backbone:
    """Build the named network with its pretrained weights, or those `kept` from one. There is no fallback.

    `crop_mode` is that of stored features. Without it, the network crops as its makers evaluated it.
    """
    try:
        network, config = (_vgg16 if settings.backbone == "vgg16" else _timm)(settings, kept)
    except Exception as error:  # three libraries and their HTTP clients, each with errors of its own
        reason = f"{type(error).__name__}: {str(error)[:300]}"
        if settings.weights:
            raise GuessWhatError(
                f"features.weights: {settings.weights} is not a state dict of {settings.backbone} ({reason})"
            ) from error
        raise GuessWhatError(
            f"features.backbone: cannot get the pretrained weights of {settings.backbone} ({reason}). "
            "If you are offline, point features.weights at a copy of them"
        ) from error
    side = config["input_size"][-1]
    interpolation = transforms.InterpolationMode(config["interpolation"])
    squash = transforms.Compose([transforms.Resize((side, side), interpolation), transforms.PILToTensor()])
    centre = [transforms.Resize(int(side / config["crop_pct"]), interpolation), transforms.CenterCrop(side)]
    crop_mode = crop_mode or config.get("crop_mode", "center")
    if settings.fit == "squash":
        resize = squash
        crop_mode = "center"  # it has no effect
    elif crop_mode == "center":
        resize = transforms.Compose([_without_far_ends, *centre, transforms.PILToTensor()])
    else:
        import timm

        resize = timm.data.create_transform(**config, normalize=False)
    source = sha256(Path(settings.weights)) if settings.weights else None
    mean = tuple(config["mean"])
    return Backbone(network.eval(), resize, squash, mean, tuple(config["std"]), source, crop_mode)


def _without_far_ends(image: Image.Image) -> Image.Image:
    """Cut off the ends of a strip. Only its centre is used, and enlarging all of it would take gigabytes."""
    longest = 32 * min(image.size)
    if max(image.size) <= longest:
        return image
    return transforms.functional.center_crop(image, [min(image.height, longest), min(image.width, longest)])


def save_backbone(settings: FeatureSettings, path: Path) -> None:
    """Fetch the pretrained weights, or read the user's, and keep those that the network uses."""
    backbone = load_backbone(settings)
    header = {"weights_sha256": backbone.weights_sha256} if backbone.weights_sha256 else {}
    write_tensors(path, "backbone", backbone.network.state_dict(), header)


def load_saved_backbone(path: Path, settings: FeatureSettings, crop_mode: str | None = None) -> Backbone:
    """Build the named network from the weights that `save_backbone` kept."""
    weights, header = read_tensors(path, "backbone")
    return load_backbone(settings, weights, crop_mode)._replace(weights_sha256=header.get("weights_sha256"))


def untrained_backbone(settings: FeatureSettings) -> Backbone:
    """Build the named network with weights that mean nothing. It serves for timing, and needs no download."""
    if settings.backbone == "vgg16":
        with torch.device("meta"):
            network = models.vgg16(init_weights=False)
        if settings.layer == "fc7":
            network.classifier = network.classifier[:5]
        state = {key: torch.full(value.shape, 1e-4) for key, value in network.state_dict().items()}
    else:
        import timm

        state = timm.create_model(settings.backbone, num_classes=0).state_dict()
    return load_backbone(replace(settings, weights=None), state)


def _state_dict(path: str) -> dict[str, Tensor]:
    if Path(path).suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    return torch.load(path, map_location="cpu", weights_only=True)


def as_torchvision(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Accept timm's VGG-16 too. It has other names for fc6 to fc8, and two of them are convolutions."""
    renamed = {}
    for key, value in state.items():
        layer, _, kind = key.rpartition(".")
        is_matrix = layer in _TIMM_LAYERS and kind == "weight"
        renamed[f"{_TIMM_LAYERS.get(layer, layer)}.{kind}"] = value.flatten(1) if is_matrix else value
    return renamed


def _download_vgg16() -> Mapping[str, Tensor]:
    """The two hosts serve the same weights. The hub comes first, since its client resumes and times out."""
    hosts: dict[str, Callable[[], Mapping[str, Tensor]]] = {
        "huggingface.co": lambda: _state_dict(hf_hub_download(VGG16_ON_THE_HUB, "model.safetensors")),
        "torchvision": lambda: models.VGG16_Weights.IMAGENET1K_V1.get_state_dict(check_hash=True),
    }
    faults = []
    for host, get in hosts.items():
        try:
            return get()
        except Exception as error:  # each has an HTTP client with errors of its own
            faults.append(f"{host}: {' '.join(str(error).split())[:130]}")
    raise OSError("; ".join(faults))


def _vgg16(settings: FeatureSettings, kept: dict[str, Tensor] | None) -> tuple[nn.Module, dict[str, Any]]:
    weights = models.VGG16_Weights.IMAGENET1K_V1
    with torch.device("meta"):  # spares drawing 138 million numbers only to overwrite them
        network = models.vgg16(init_weights=False)
    if not kept:
        state = _state_dict(settings.weights) if settings.weights else _download_vgg16()
        network.load_state_dict(as_torchvision(state), assign=True)
    if settings.layer == "fc7":
        network.classifier = network.classifier[:5]  # up to the second ReLU
    if kept:
        network.load_state_dict(kept, assign=True)
    usual = weights.transforms()
    return network.float(), {
        "input_size": usual.crop_size,
        "crop_pct": usual.crop_size[0] / usual.resize_size[0],
        "interpolation": usual.interpolation.value,
        "mean": usual.mean,
        "std": usual.std,
    }


def _timm(settings: FeatureSettings, kept: dict[str, Tensor] | None) -> tuple[nn.Module, dict[str, Any]]:
    import timm  # seconds to import, and VGG-16 does without it

    network = timm.create_model(settings.backbone, pretrained=not (settings.weights or kept))
    if settings.weights:
        network.load_state_dict(_state_dict(settings.weights))
    network.reset_classifier(0)  # leaves the pooled features
    if kept:
        network.load_state_dict(kept)
    return network, timm.data.resolve_model_data_config(network)
