"""The `check` stage."""

import click

from guesswhat.errors import GuessWhatError
from guesswhat.formats import write_text
from guesswhat.schema import nearest
from stages import paths
from stages.params import load_params
from stages.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Refuse a bad params.yaml before anything trains."""
    params = load_params()
    data, features = params.data, params.features
    if data.path and not paths.at_home(data.path).is_dir():
        raise GuessWhatError(f"{paths.PARAMS}: data.path: {data.path} is not a folder")
    if features.weights and features.backbone != "none" and not paths.at_home(features.weights).is_file():
        raise GuessWhatError(f"{paths.PARAMS}: features.weights: {features.weights} is not a file")
    if features.backbone not in ("none", "vgg16", "resnet18.a1_in1k"):  # the presets' are spared the import
        _check_timm_name(features.backbone)
    if params.device.startswith("cuda"):
        from guesswhat.device import pick_device

        pick_device(params.device)
    if data.path or features.weights:
        paths.TOKEN.touch()  # makes `inputs` look at them again
    # Every other stage comes after this file. It never changes, so it makes none of them stale.
    write_text(paths.CHECKED, "params.yaml is valid\n")


def _check_timm_name(name: str) -> None:
    import timm

    known = ["none", "vgg16", *timm.list_models(), *timm.list_pretrained()]
    if name not in known and ":" not in name:  # a prefix such as hf-hub: names a model outside timm's list
        raise GuessWhatError(
            f"{paths.PARAMS}: features.backbone: {name!r} is not allowed; "
            f"use vgg16, none or the name of a timm model{nearest(name, known)}"
        )


if __name__ == "__main__":
    main()
