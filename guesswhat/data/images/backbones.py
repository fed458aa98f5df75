"""Load a *backbone*: the frozen pretrained network that turns a picture into image features.

`features.backbone` names it: the paper's VGG-16, from torchvision, or any model of the library timm. Each
comes with the preprocessing that it was trained on. Its weights come from one of three places: the internet,
the user's file `features.weights`, or the copy that `save_backbone` has stored in a project.
"""

import shlex
import sys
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
# VGG-16's last three layers, fc6 to fc8: timm's name for each, and torchvision's.
_TIMM_LAYERS = {"pre_logits.fc1": "classifier.0", "pre_logits.fc2": "classifier.3", "head.fc": "classifier.6"}
_LAYERS_UP_TO_FC7 = 5  # of torchvision's `classifier`, including the ReLU after fc7
_LONGEST_ASPECT_RATIO = 32  # a more elongated picture is cut to this shape before it is resized

StateDict = Mapping[str, Tensor]
Resize = Callable[[Image.Image], Tensor]  # returns uint8 pixels [3, side, side]


class Backbone(NamedTuple):
    """A network in evaluation mode, and how to prepare its input."""

    network: nn.Module
    resize: Resize  # makes a picture square, by cropping it or by `squash`, as `features.fit` says
    squash: Resize  # makes a picture square by stretching it, so that nothing is cut off
    mean: tuple[float, ...]  # of each channel, on a scale from 0 to 1
    std: tuple[float, ...]
    weights_sha256: str | None = None  # of the user's file of weights, if the network came from one
    crop_mode: str = "center"  # timm's name for the way in which `resize` crops


def load_backbone(
    settings: FeatureSettings, saved_weights: StateDict | None = None, crop_mode: str | None = None
) -> Backbone:
    """Build the named network with its pretrained weights. Raise an error if they cannot be obtained.

    `saved_weights`, which `save_backbone` stored, replace the download. To encode new pictures in the same
    way as stored features, pass the `crop_mode` that those features record. By default, pictures are cropped
    as the network's makers cropped them for evaluation.
    """
    build = _build_vgg16 if settings.backbone == "vgg16" else _build_timm_model
    try:
        network, preprocessing = build(settings, saved_weights)
    except Exception as error:  # torchvision, timm and the hub's client each raise their own types
        reason = f"{type(error).__name__}: {str(error)[:300]}"
        if settings.weights:
            raise GuessWhatError(
                f"features.weights: {settings.weights} is not a state dict of {settings.backbone} ({reason})"
            ) from error
        raise GuessWhatError(
            f"features.backbone: cannot get the pretrained weights of {settings.backbone} ({reason}). "
            "If you have a copy of them, set features.weights to its path. Otherwise this command runs the "
            "pipeline without them, so that QGen plays without seeing the picture:\n"
            + _command_to_play_blind()
        ) from error

    squash = _squashing(preprocessing)
    if settings.fit == "squash":
        crop_mode = "center"  # the default, since nothing is cropped
        resize = squash
    else:
        crop_mode = crop_mode or preprocessing.get("crop_mode", "center")
        resize = _cropping(preprocessing, crop_mode)
    return Backbone(
        network=network.eval(),
        resize=resize,
        squash=squash,
        mean=tuple(preprocessing["mean"]),
        std=tuple(preprocessing["std"]),
        weights_sha256=sha256(Path(settings.weights)) if settings.weights else None,
        crop_mode=crop_mode,
    )


def _command_to_play_blind() -> str:
    """Return a shell command that needs no backbone. A user of `make reproduce` has not activated .venv."""
    command = "dvc exp run -S features.backbone=none"
    activate = Path(sys.prefix) / "bin/activate"
    return f". {shlex.quote(str(activate))} && {command}" if activate.exists() else command


def save_backbone(settings: FeatureSettings, path: Path) -> None:
    """Fetch the pretrained weights, or read the user's, and store those that the network uses."""
    backbone = load_backbone(settings)
    header = {"weights_sha256": backbone.weights_sha256} if backbone.weights_sha256 else {}
    write_tensors(path, "backbone", backbone.network.state_dict(), header)


def load_saved_backbone(path: Path, settings: FeatureSettings, crop_mode: str | None = None) -> Backbone:
    """Build the named network from the weights that `save_backbone` stored."""
    weights, header = read_tensors(path, "backbone")
    return load_backbone(settings, weights, crop_mode)._replace(weights_sha256=header.get("weights_sha256"))


def untrained_backbone(settings: FeatureSettings) -> Backbone:
    """Build the named network with dummy weights, to measure its speed without a download."""
    if settings.backbone == "vgg16":
        with torch.device("meta"):
            network = models.vgg16(init_weights=False)
        if settings.layer == "fc7":
            network.classifier = network.classifier[:_LAYERS_UP_TO_FC7]
        state = {key: torch.full(value.shape, 1e-4) for key, value in network.state_dict().items()}
    else:
        import timm

        state = timm.create_model(settings.backbone, num_classes=0).state_dict()
    return load_backbone(replace(settings, weights=None), state)


def _build_vgg16(
    settings: FeatureSettings, saved_weights: StateDict | None
) -> tuple[nn.Module, dict[str, Any]]:
    """Return VGG-16 up to `features.layer`, and its preprocessing, under the keys that timm uses."""
    with torch.device("meta"):  # allocates and initialises no weights, since all 138 million are loaded below
        network = models.vgg16(init_weights=False)
    # With `features.layer: fc7`, the last layer is cut off. Pretrained weights cover the whole network, so
    # they must be loaded before that cut. Saved weights cover only what is left, so they are loaded after it.
    if not saved_weights:
        pretrained = _read_state_dict(settings.weights) if settings.weights else _download_vgg16()
        network.load_state_dict(_as_torchvision(pretrained), assign=True)
    if settings.layer == "fc7":
        network.classifier = network.classifier[:_LAYERS_UP_TO_FC7]
    if saved_weights:
        network.load_state_dict(saved_weights, assign=True)

    standard = models.VGG16_Weights.IMAGENET1K_V1.transforms()
    preprocessing = {
        "input_size": standard.crop_size,
        "crop_pct": standard.crop_size[0] / standard.resize_size[0],
        "interpolation": standard.interpolation.value,
        "mean": standard.mean,
        "std": standard.std,
    }
    return network.float(), preprocessing


def _build_timm_model(
    settings: FeatureSettings, saved_weights: StateDict | None
) -> tuple[nn.Module, dict[str, Any]]:
    """Return a model of timm that ends at its pooled features, and its preprocessing."""
    import timm  # imported only here, because it takes seconds and VGG-16 does not need it

    network = timm.create_model(settings.backbone, pretrained=not (settings.weights or saved_weights))
    if settings.weights:
        network.load_state_dict(_read_state_dict(settings.weights))
    # This removes the classification head. The user's weights include the head, and saved weights do not.
    network.reset_classifier(0)
    if saved_weights:
        network.load_state_dict(saved_weights)
    return network, timm.data.resolve_model_data_config(network)


def _read_state_dict(path: str) -> StateDict:
    if Path(path).suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    return torch.load(path, map_location="cpu", weights_only=True)


def _download_vgg16() -> StateDict:
    """Fetch VGG-16's weights. The Hugging Face hub is tried first, as its client resumes and times out."""
    hosts: dict[str, Callable[[], StateDict]] = {
        "huggingface.co": lambda: _read_state_dict(hf_hub_download(VGG16_ON_THE_HUB, "model.safetensors")),
        "torchvision": lambda: models.VGG16_Weights.IMAGENET1K_V1.get_state_dict(check_hash=True),
    }
    errors = []
    for host, download in hosts.items():
        try:
            return download()
        except Exception as error:  # each has an HTTP client with errors of its own
            one_line = " ".join(str(error).split())
            errors.append(f"{host}: {one_line[:130]}")
    raise OSError("; ".join(errors))


def _as_torchvision(state: StateDict) -> StateDict:
    """Return VGG-16's weights as torchvision names and shapes them, also if they are timm's.

    timm has other names for fc6 to fc8, and stores two of them as convolutions.
    """
    converted = {}
    for key, value in state.items():
        layer, _, parameter = key.rpartition(".")
        if layer in _TIMM_LAYERS and parameter == "weight":
            value = value.flatten(1)
        converted[f"{_TIMM_LAYERS.get(layer, layer)}.{parameter}"] = value
    return converted


def _squashing(preprocessing: dict[str, Any]) -> Resize:
    """Return the preprocessing that stretches a whole picture to the network's square input."""
    side = preprocessing["input_size"][-1]
    interpolation = transforms.InterpolationMode(preprocessing["interpolation"])
    return transforms.Compose([transforms.Resize((side, side), interpolation), transforms.PILToTensor()])


def _cropping(preprocessing: dict[str, Any], crop_mode: str) -> Resize:
    """Return the usual preprocessing for evaluation, which scales a picture and keeps a central square."""
    if crop_mode != "center":  # a few of timm's models were evaluated with another kind of crop
        import timm

        return timm.data.create_transform(**preprocessing, normalize=False)
    side = preprocessing["input_size"][-1]
    interpolation = transforms.InterpolationMode(preprocessing["interpolation"])
    return transforms.Compose(
        [
            _without_far_ends,
            # This scales the shorter side, so that the crop keeps the fraction `crop_pct` of it.
            transforms.Resize(int(side / preprocessing["crop_pct"]), interpolation),
            transforms.CenterCrop(side),
            transforms.PILToTensor(),
        ]
    )


def _without_far_ends(image: Image.Image) -> Image.Image:
    """Cut both ends off an extremely elongated picture, and return any other picture unchanged.

    Scaling up the short side of, say, 20,000 by 2 pixels would take gigabytes, and only the centre is used.
    """
    longest = _LONGEST_ASPECT_RATIO * min(image.size)
    if max(image.size) <= longest:
        return image
    return transforms.functional.center_crop(image, [min(image.height, longest), min(image.width, longest)])
