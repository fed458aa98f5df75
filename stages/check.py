"""The `check` stage."""

from dataclasses import asdict

import click

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params, load_params
from guesswhat.config.plugin_checks import plugin_faults
from guesswhat.config.plugins import source_files
from guesswhat.config.schema import nearest
from guesswhat.storage.formats import sha256, write_json, write_text
from stages.common.home import at_home
from stages.common.wiring import Stage


@click.command(cls=Stage)
def main() -> None:
    """Refuse a bad params.yaml before anything trains."""
    params = load_params()
    check_files(params)
    check_device(params)
    record_plugins(params)
    if params.data.path or params.features.weights:
        paths.TOKEN.touch()  # makes `inputs` look at them again
    # dvc.yaml can name a whole section, or keys that are always there. But some older keys must not repeat
    # the pretraining, and some optional ones must, as `rl.pretraining` does. So DVC watches these files.
    for name, section in (("oracle", params.oracle), ("qgen", params.qgen), ("guesser", params.guesser)):
        write_json(paths.SETTINGS / f"{name}.json", "settings", asdict(params.seeded(section)))
    first = params.seeds[0] if params.rl.pretraining == "own" else None
    write_json(paths.SETTINGS / "replicate.json", "settings", {"first_seed": first})
    # Every other stage comes after this file. It never changes, so it makes none of them stale.
    write_text(paths.CHECKED, "params.yaml is valid\n")


def record_plugins(params: Params) -> None:
    """Hash each stage's plug-ins into a file that it depends on, so an edit reaches just their users."""
    used = {name: list(getattr(params, name).plugins.values()) for name in ("qgen", "guesser")}
    used |= {f"rl-{name}": params.plugins_of(method) for name, method in params.methods.items()}
    for stage, names in used.items():
        files = {file.as_posix(): sha256(file) for file in source_files(names)}
        write_json(paths.PLUGINS / f"{stage}.json", "plugins", {"files": files})


def check_files(params: Params) -> None:
    if faults := list(plugin_faults(params)):
        raise GuessWhatError("\n".join(f"{paths.PARAMS}: {fault}" for fault in faults))
    data, features = params.data, params.features
    if data.path and not (
        at_home(data.path).is_dir() or (data.source == "coco" and at_home(data.path).is_file())
    ):
        kind = "a folder or a file" if data.source == "coco" else "a folder"
        raise GuessWhatError(f"{paths.PARAMS}: data.path: {data.path} is not {kind}")
    if features.weights and features.backbone != "none" and not at_home(features.weights).is_file():
        raise GuessWhatError(f"{paths.PARAMS}: features.weights: {features.weights} is not a file")
    if features.backbone not in ("none", "vgg16", "resnet18.a1_in1k"):  # the presets' are spared the import
        _check_timm_name(features.backbone)


def check_device(params: Params) -> None:
    """`auto` passes over a GPU that torch cannot use. With models as wide as the paper's that costs days."""
    is_large = params.is_large
    if params.launch.executor == "slurm":
        return  # a login node has no GPU; each job checks its own
    if params.device == "cpu" or (params.device == "auto" and not is_large and not params.downloads):
        return  # spares the import of torch; the stages that train say what they find
    from guesswhat.runtime.device import gpu_fault, pick_device

    if params.device == "auto" and is_large and (fault := gpu_fault(0)):
        raise GuessWhatError(
            f"device: auto would train on the CPU for days, because {fault}\nOr set `device: cpu` to go on"
        )
    pick_device(params.device)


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
