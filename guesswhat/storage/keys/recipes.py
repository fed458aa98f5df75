"""What each job is made from. This is the one description of the graph of work.

A job is handed its recipe's settings and never sees params.yaml, so what is hashed is exactly what is read.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.config.settings import DETECTIONS, SUPERVISED, Pluggable, rules_of, settings_of
from guesswhat.storage.keys.job import (
    BACKBONE,
    DETECT,
    DETECTOR,
    DOWNLOAD,
    FEATURES,
    OBJECTS,
    OTHER_ORACLE,
    PREPARE,
    Job,
    scoring,
    training,
)


class UsersFiles(NamedTuple):
    """Files that a setting points to, and that a job reads in place."""

    what: str  # games, pictures or weights
    path: str
    is_export: bool = False  # whether the path is that of a COCO export


@dataclass(frozen=True)
class Recipe:
    # These four decide the key.
    settings: dict[str, Any]
    inputs: Sequence[Job] = ()
    pluggable: Sequence[Pluggable] = ()  # the sections of params.yaml whose plug-ins the job runs
    users_files: Sequence[UsersFiles] = ()
    # These decide only where and when it runs.
    in_place: bool = False  # it is short or needs the network, so the command does it in its own process
    threads: int | None = None  # None stands for all
    epochs: int = 0  # at most
    is_captured: bool = False  # whether a GPU replays its steps as a CUDA graph


Plan = dict[Job, Recipe]


def plan(params: Params, jobs: Iterable[Job]) -> Plan:
    """Return the recipes of these jobs and of all that they need. Each job comes after its inputs."""
    recipes: Plan = {}

    def visit(job: Job) -> None:
        if job not in recipes:
            recipe = recipe_of(job, params)
            for needed in recipe.inputs:
                visit(needed)
            recipes[job] = recipe

    for job in jobs:
        visit(job)
    return recipes


def recipe_of(job: Job, params: Params) -> Recipe:
    if job.method:
        params.check_entry("methods" if job.kind in ("rl", "score") else "questioners", job.method)
    if job.is_pretraining:
        return _pretraining(job, params)
    if job.seed is None:
        return _agent(params) if job.kind == "agent" else _data(job, params)
    if job.kind == "rl":
        return _rl(job.method, job.seed, params)
    if job.script == "score":
        return _score(job.method or SUPERVISED, job.seed, params)
    return _questioner(job, params)


def _without(section: Any, *names: str) -> Any:
    """Return a section of the settings with these keys blanked, for a job that must not read them."""
    return replace(section, **dict.fromkeys(names))


def _users_files(params: Params, what: str) -> list[UsersFiles]:
    """A COCO export's pictures decide its splits, so they count even when the agents play blind."""
    is_export = params.data.source == "coco"
    is_read = what == "games" or is_export or params.reads_pictures
    return [UsersFiles(what, params.data.path, is_export)] if params.data.path and is_read else []


def _data(job: Job, params: Params) -> Recipe:
    """Return the recipe of a job before training. One that is switched off has no settings."""
    data = _without(params.data, "label")
    features = params.features
    encoding = _without(features, "weights", "batch_size", "objects", "detector")
    pictures = _users_files(params, "pictures")
    uses_detector = features.backbone == DETECTIONS or params.detector_in_use
    match job.kind:
        case "download":
            settings = {
                "data": _without(data, "games_per_picture", "min_word_count", "colours", "ordinals"),
                "download": params.download if params.downloads else None,
                "reads pictures": params.reads_pictures,
            }
            return Recipe(settings, users_files=_users_files(params, "games") + pictures, in_place=True)
        case "prepare":
            return Recipe({"data": data}, [DOWNLOAD], users_files=pictures, in_place=True)
        case "backbone" if features.has_network:
            network = _without(features, "fit", "normalize", "half", "batch_size", "objects", "detector")
            weights = [UsersFiles("weights", features.weights)] if features.weights else []
            return Recipe({"features": network}, users_files=weights, in_place=True)
        case "detector" if uses_detector:
            return Recipe({"features.detector": features.detector}, in_place=True)
        case "features" if features.backbone == DETECTIONS:
            settings = {"features": replace(encoding, detector=features.detector)}
            return Recipe(settings, [DOWNLOAD, PREPARE, DETECTOR], users_files=pictures)
        case "features":
            inputs = [DOWNLOAD, PREPARE, BACKBONE]
            threads = None if params.reads_pictures else 1
            return Recipe({"features": encoding}, inputs, users_files=pictures, threads=threads)
        case "objects" if features.objects:
            settings = {"features": _without(encoding, "fit")}
            return Recipe(settings, [DOWNLOAD, PREPARE, BACKBONE], users_files=pictures)
        case "detect" if params.detector_in_use:
            settings = {"features.detector": features.detector}
            return Recipe(settings, [DOWNLOAD, PREPARE, DETECTOR], users_files=pictures)
        case "backbone" | "detector" | "objects" | "detect":
            return Recipe({}, in_place=True)
    raise GuessWhatError(f"{job.name}: there is no such job")


def _pretraining(job: Job, params: Params) -> Recipe:
    model = params.pretraining(job.kind, job.seed)  # its own `seed` is shifted by the job's
    assert isinstance(model, Pluggable)
    inputs = [PREPARE, FEATURES if job.kind == "qgen" else OBJECTS]
    return Recipe({job.script: model}, inputs, [model], threads=model.threads, epochs=model.epochs)


def _rl(name: str, seed: int, params: Params) -> Recipe:
    """The entry's name is no setting, so renaming an entry retrains nothing."""
    method = params.methods[name]
    rl = settings_of(method, params.rl)
    settings = {
        "method": _without(method, "rl", "decoding", "control_for"),
        "rl": rl,
        "game": rules_of(method, params.game),
        "seed": seed,
    }
    models = [Job(model, seed=seed) for model in ("oracle", "qgen", method.guesser or "guesser")]
    pluggable = [method, params.oracle, params.qgen, params.guesser.of_kind(method.guesser)]
    may_capture = bool(rl.cuda_graph) and rl.backend == "auto" and not params.oracle.plugins
    return Recipe(
        settings,
        [PREPARE, FEATURES, OBJECTS, *models],
        pluggable,
        threads=rl.threads,
        epochs=rl.epochs,
        is_captured=may_capture and params.qgen.can_be_captured and method.can_be_captured,
    )


def _scoring_settings(name: str, seed: int, params: Params) -> dict[str, Any]:
    rules = {"game": params.game, "evaluate": params.evaluate}
    return {"name": name, "seed": seed, "rl.threads": params.rl.threads} | rules


def _score(name: str, seed: int, params: Params) -> Recipe:
    settings = _scoring_settings(name, seed, params)
    method = params.methods.get(name)
    if method:
        players = [Job("rl", name, seed)]
    else:
        players = [Job(model, seed=seed) for model in ("oracle", "qgen", "guesser")]
    return Recipe(
        settings | {"decoding": method.decoding if method else None},
        [PREPARE, FEATURES, OBJECTS, OTHER_ORACLE, *players],
        [params.oracle, params.qgen, params.guesser.of_kind(method.guesser if method else None)],
        threads=params.rl.threads,
    )


def _questioner(job: Job, params: Params) -> Recipe:
    """Return the recipe for learning or for scoring an entry of `questioners`. Only a planner learns."""
    assert job.seed is not None
    player = params.questioners[job.method]
    oracle = Job("oracle", seed=job.seed)
    if job.kind == "learn" and player.is_planner:
        return Recipe({"seed": job.seed}, [PREPARE, oracle, Job("belief", seed=job.seed)], threads=1)
    if job.kind == "learn":
        return Recipe({}, in_place=True)
    inputs = [DOWNLOAD, PREPARE, OBJECTS, OTHER_ORACLE, oracle, job._replace(kind="learn")]
    pluggable: list[Pluggable] = [player, params.oracle]
    if not player.is_planner:
        inputs.append(Job("guesser", seed=job.seed))
        pluggable.append(params.guesser)
    if params.is_given_detections(job.method):
        inputs.append(DETECT)
    settings = _scoring_settings(job.method, job.seed, params)
    settings["questioner"] = _without(player, "detections")
    return Recipe(settings, inputs, pluggable, _users_files(params, "pictures"), threads=params.rl.threads)


def _agent(params: Params) -> Recipe:
    name = params.method
    method = params.methods.get(name)
    is_given_detections = not method and params.is_given_detections(name)
    settings = {
        "name": name,
        "seeds": params.seeds,
        "method": method,
        "questioner": params.questioners.get(name),
        "rl": params.rl if method else None,
        "game": params.game,
        "evaluate": params.evaluate,
        "data.label": params.data.label,
        "features.detector": params.features.detector,
        "is given detections": is_given_detections,
    }
    inputs = [PREPARE, FEATURES, BACKBONE]
    if is_given_detections or params.features.backbone == DETECTIONS:
        inputs.append(DETECTOR)
    for seed in params.seeds:
        inputs += [training(params, name, seed), scoring(params, name, seed)]
    pluggable: list[Pluggable] = [params.oracle]
    if method:
        pluggable += [params.qgen, params.guesser.of_kind(method.guesser)]
    return Recipe(settings, inputs, pluggable, in_place=True)
