"""The networks that turn a picture into a vector, each with the preprocessing that it was trained on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from PIL import Image
from torch import Tensor, nn
from torchvision import models, transforms

from guesswhat.errors import GuessWhatError
from guesswhat.settings import FeatureSettings


class Backbone(NamedTuple):
    network: nn.Module
    resize: Callable[[Image.Image], Tensor]  # to bytes [3, side, side]
    mean: tuple[float, ...]
    std: tuple[float, ...]


def load_backbone(settings: FeatureSettings, kept: dict[str, Tensor] | None = None) -> Backbone:
    """Build the named network with its pretrained weights, or those `kept` from one. There is no fallback."""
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
    side, mode = config["input_size"][-1], transforms.InterpolationMode(config["interpolation"])
    if settings.fit == "squash":
        steps = [transforms.Resize((side, side), mode)]
    else:
        steps = [transforms.Resize(int(side / config["crop_pct"]), mode), transforms.CenterCrop(side)]
    resize = transforms.Compose([*steps, transforms.PILToTensor()])
    return Backbone(network.eval(), resize, tuple(config["mean"]), tuple(config["std"]))


def _state_dict(path: str) -> dict[str, Tensor]:
    if Path(path).suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    return torch.load(path, map_location="cpu", weights_only=True)


def _vgg16(settings: FeatureSettings, kept: dict[str, Tensor] | None) -> tuple[nn.Module, dict[str, Any]]:
    weights = models.VGG16_Weights.IMAGENET1K_V1
    with torch.device("meta"):  # spares drawing 138 million numbers only to overwrite them
        network = models.vgg16(init_weights=False)
    if not kept:
        state = _state_dict(settings.weights) if settings.weights else weights.get_state_dict(check_hash=True)
        network.load_state_dict(state, assign=True)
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
