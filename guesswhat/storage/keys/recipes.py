"""What each job is made from. The dependencies between the jobs follow from this file alone.

A *job* is one piece of work; job.py lists the kinds. Its *recipe* holds the settings that it may read, and
the jobs whose results it reads. The job's *key* is a hash of those settings, those results and its code, and
a job runs again only when its key changes. A job is handed its recipe's settings and never sees params.yaml,
so what is hashed is exactly what is read.

Each function below therefore gives a job all that can change its result, and no more: an unneeded setting
would make the job run again for nothing. The names in a `settings` dict are hashed too, so renaming one
makes the job run again.

These keys decide which jobs run, whether the user starts them with `guesswhat run` or with `dvc repro`.

The pipeline scores the pretrained agent, each *method*, and each *questioner*. A method (under `methods` in
params.yaml) trains the question generator, QGen, by RL. A questioner (under `questioners`) asks in QGen's
place with no RL: it is a user's function, or the built-in *planner*, which asks by expected information gain.
These are the kinds of job that they need:

                            is trained by                   is scored by
    the pretrained agent    oracle, qgen and guesser        supervised
    a method                rl                              score
    a questioner            learn                           questioner

A method with `start_from` first needs the job `dialogues`, and then `start`, which fine-tunes QGen on them.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.config.settings import (
    DETECTIONS,
    SUPERVISED,
    DecodingSettings,
    FeatureSettings,
    Pluggable,
    QuestionerSettings,
    rl_settings_of,
    rules_of,
)
from guesswhat.storage.keys.job import (
    BACKBONE,
    DETECT,
    DETECTOR,
    DOWNLOAD,
    FEATURES,
    OBJECTS,
    OTHER_ORACLE,
    PREPARE,
    STARTING_KINDS,
    Job,
    scoring_job,
    starting_jobs,
    training_job,
)


class UsersFiles(NamedTuple):
    """Files of the user's that a setting points to. A job reads them where they are."""

    what: str  # "games", "pictures", "weights" or "dialogues"
    path: str
    is_export: bool = False  # whether the path holds pictures with annotations in the COCO format


@dataclass(frozen=True)
class Recipe:
    """What one job reads, and what it needs of the machine."""

    # These four decide the key. A *plug-in* is a user's class or function that params.yaml names.
    settings: dict[str, Any]  # empty if params.yaml has no use for the job; see `_switched_off`
    inputs: Sequence[Job] = ()  # the jobs whose results it reads
    pluggable: Sequence[Pluggable] = ()  # the sections of params.yaml whose plug-ins it runs
    users_files: Sequence[UsersFiles] = ()
    # The rest is outside the key. It tells the scheduler how to run the job, and how far the job has come.
    in_main_process: bool = False  # true for a job that is short or needs the network
    threads: int | None = None  # None stands for all the cores
    epochs: int = 0  # the most epochs that it trains for; used to estimate its progress
    is_captured: bool = False  # whether a GPU replays its steps as a CUDA graph


Plan = dict[Job, Recipe]


def plan(params: Params, jobs: Iterable[Job]) -> Plan:
    """Return the recipes of these jobs and of all the jobs that they need. Each comes after its inputs."""
    recipes: Plan = {}

    def visit(job: Job) -> None:
        if job in recipes:
            return
        recipe = recipe_of(job, params)
        for needed in recipe.inputs:
            visit(needed)
        recipes[job] = recipe

    for job in jobs:
        visit(job)
    return recipes


def recipe_of(job: Job, params: Params) -> Recipe:
    """Return the recipe of one job. Raise an error if params.yaml has no such job."""
    # `job.method` is the name of a method or of a questioner, if the job belongs to one.
    if job.method:
        section = "questioners" if job.kind in ("learn", "questioner") else "methods"
        params.check_entry(section, job.method)
    if job.is_pretraining:
        return _pretraining(job, params)
    if job.seed is None:  # a job on the data, or the saving of the final agent
        if job.kind not in _RECIPES_WITHOUT_SEED:
            raise GuessWhatError(f"{job.name}: there is no such job")
        return _RECIPES_WITHOUT_SEED[job.kind](params)
    if job.kind == "rl":
        return _rl_training(job.method, job.seed, params)
    if job.kind == "learn":
        is_planner = params.questioners[job.method].is_planner  # a user's function has nothing to learn
        return _planner_training(job.seed, params) if is_planner else _switched_off()
    if job.kind in STARTING_KINDS:
        return _starting(job, job.seed, params)
    if job.kind in ("score", SUPERVISED):
        return _qgen_scoring(job.method or SUPERVISED, job.seed, params)
    assert job.kind == "questioner"
    return _questioner_scoring(job.method, job.seed, params)


def _switched_off() -> Recipe:
    """Return the recipe of a job that the settings do not use.

    Such a job still writes a placeholder, because DVC expects every output that dvc.yaml lists.
    """
    return Recipe({}, in_main_process=True)


def _without(section: Any, *names: str) -> Any:
    """Return a copy of a settings dataclass with these fields set to None, which keeps them out of a key."""
    blanks = dict.fromkeys(names, None)
    return replace(section, **blanks)


# The jobs that prepare the data


def _users_files(params: Params, what: str) -> list[UsersFiles]:
    """Return the user's "games" or "pictures" in `data.path`, if there are any that the pipeline reads."""
    # An *export* is a folder of pictures with annotations in COCO's format. Its pictures decide how it is
    # split, so they are read even with `features.backbone: none`, when no model sees a picture.
    is_export = params.data.source == "coco"
    is_read = what == "games" or is_export or params.reads_pictures
    if params.data.path and is_read:
        return [UsersFiles(what, params.data.path, is_export)]
    return []


def _encoding(params: Params) -> FeatureSettings:
    """Return the settings that say how a picture is turned into image features.

    Four settings are left out:

        weights      they already count through the result of the job `backbone`, which is an input
        batch_size   it only fits the work to the machine
        objects      it switches on a separate job, for the features of each object's crop
        detector     it matters only if the features are made from detections, and is then put back
    """
    return _without(params.features, "weights", "batch_size", "objects", "detector")


def _download(params: Params) -> Recipe:
    """Return the recipe for getting the raw files. It omits the settings that only `prepare` applies."""
    for_prepare = ("games_per_picture", "min_word_count", "colours", "ordinals", "absent_questions")
    settings = {
        "data": _without(params.data, "label", *for_prepare),
        "download": params.download if params.downloads else None,  # the addresses, if they are used
        "reads pictures": params.reads_pictures,
    }
    users_files = _users_files(params, "games") + _users_files(params, "pictures")
    return Recipe(settings, users_files=users_files, in_main_process=True)


def _prepare(params: Params) -> Recipe:
    """Return the recipe for the tables of games. `label` only names the data in reports, so it is omitted."""
    settings = {"data": _without(params.data, "label")}
    return Recipe(
        settings, inputs=[DOWNLOAD], users_files=_users_files(params, "pictures"), in_main_process=True
    )


def _backbone(params: Params) -> Recipe:
    """Return the recipe for fetching the image network. It omits the settings for applying the network."""
    features = params.features
    if not features.has_network:
        return _switched_off()
    network = _without(features, "fit", "normalize", "half", "batch_size", "objects", "detector")
    weights = [UsersFiles("weights", features.weights)] if features.weights else []
    return Recipe({"features": network}, users_files=weights, in_main_process=True)


def _detector_download(params: Params) -> Recipe:
    """Return the recipe for fetching the object detector's weights.

    They are needed if QGen's image features are made from detections, or if a questioner is given detections.
    """
    is_used_for_features = params.features.backbone == DETECTIONS
    is_used_by_questioner = params.detector_in_use is not None
    if is_used_for_features or is_used_by_questioner:
        return Recipe({"features.detector": params.features.detector}, in_main_process=True)
    return _switched_off()


def _features(params: Params) -> Recipe:
    """Return the recipe for the image features, which come from the detector or from the image network."""
    encoding = _encoding(params)
    pictures = _users_files(params, "pictures")
    if params.features.backbone == DETECTIONS:
        encoding = replace(encoding, detector=params.features.detector)
        return Recipe({"features": encoding}, inputs=[DOWNLOAD, PREPARE, DETECTOR], users_files=pictures)
    return Recipe(
        {"features": encoding},
        inputs=[DOWNLOAD, PREPARE, BACKBONE],
        users_files=pictures,
        threads=None if params.reads_pictures else 1,  # one core is enough if no picture is read
    )


def _objects(params: Params) -> Recipe:
    """Return the recipe for the image features of each object's crop.

    `fit` says whether a picture is cropped or squashed to the network's input size. An object's crop is
    always squashed, so `fit` is omitted.
    """
    if not params.features.objects:
        return _switched_off()
    return Recipe(
        {"features": _without(_encoding(params), "fit")},
        inputs=[DOWNLOAD, PREPARE, BACKBONE],
        users_files=_users_files(params, "pictures"),
    )


def _detections(params: Params) -> Recipe:
    """Return the recipe for finding the objects that a questioner is told about."""
    if not params.detector_in_use:
        return _switched_off()
    return Recipe(
        {"features.detector": params.features.detector},
        inputs=[DOWNLOAD, PREPARE, DETECTOR],
        users_files=_users_files(params, "pictures"),
    )


# The jobs that train


def _pretraining(job: Job, params: Params) -> Recipe:
    """Return the recipe for pretraining a model.

    QGen reads the image features of the whole picture, and the other models read those of the objects. One of
    them is `belief`, a second kind of Guesser that updates a probability for each object after every answer.
    """
    # The recipe needs no entry "seed", because `model_settings.seed` is computed from the job's seed.
    model_settings = params.pretraining(job.kind, job.seed)
    assert isinstance(model_settings, Pluggable)
    # The model's section of params.yaml has the name of its script in stages/: `oracle`, `guesser` or `qgen`.
    section = job.script
    return Recipe(
        {section: model_settings},
        inputs=[PREPARE, FEATURES if job.kind == "qgen" else OBJECTS],
        pluggable=[model_settings],
        threads=model_settings.threads,
        epochs=model_settings.epochs,
    )


def _rl_training(name: str, seed: int, params: Params) -> Recipe:
    """Return the recipe for one RL run. The method's name is not hashed, so renaming retrains nothing."""
    method = params.methods[name]
    rl = rl_settings_of(method, params.rl)
    settings = {
        # The method's own `rl` and `decoding` are already merged into the entries "rl" and "game" below.
        # `control_for` only tells the report which methods to compare.
        "method": _without(method, "rl", "decoding", "control_for"),
        "rl": rl,
        "game": rules_of(method, params.game),
        "seed": seed,
    }
    guesser_kind = method.guesser or "guesser"  # a method may ask for the kind "belief"
    models = [Job(model, seed=seed) for model in ("oracle", "qgen", guesser_kind)]
    if method.start_from:
        models.append(Job("start", name, seed))
    if method.learner == "ppo":
        settings["ppo"] = method.ppo  # with the defaults, so that an edit to those changes the key
    # To *capture* a training step is to record it as a CUDA graph, which the GPU then replays.
    # That needs the fast engine, which `rl.backend: plain` switches off.
    wants_capture = bool(rl.cuda_graph) and rl.backend == "auto"
    can_be_captured = not params.oracle.plugins and params.qgen.can_be_captured and method.can_be_captured
    return Recipe(
        settings,
        inputs=[PREPARE, FEATURES, OBJECTS, *models],
        pluggable=[method, params.oracle, params.qgen, params.guesser.of_kind(method.guesser)],
        threads=rl.threads,
        epochs=rl.epochs,
        is_captured=wants_capture and can_be_captured,
    )


def _planner_training(seed: int, params: Params) -> Recipe:
    """Return the recipe for training the planner, which starts from the pretrained Guesser `belief`."""
    settings = {
        "seed": seed,
        "game.max_words": params.game.max_words,
        "game.oracle_noise": params.game.oracle_noise,
    }
    inputs = [PREPARE, Job("oracle", seed=seed), Job("belief", seed=seed)]
    return Recipe(settings, inputs=inputs, threads=1)


# The jobs that prepare a method's `start_from`


def _starting(job: Job, seed: int, params: Params) -> Recipe:
    """Return the recipe of a job of one of the STARTING_KINDS."""
    if job not in starting_jobs(params, job.method, seed):
        raise GuessWhatError(f"{job.name}: methods.{job.method}.start_from needs no such job")
    if job.kind == "start_planner":
        return _planner_training(seed, params)
    if job.kind == "start_detect":
        detection = _detections(params)
        return replace(detection, settings=detection.settings | {"split": "train"})
    if job.kind == "dialogues":
        return _dialogues(job.method, seed, params)
    fine_tuning = _without(params.methods[job.method].fine_tuning, "games")
    return Recipe(
        {"fine_tune": fine_tuning, "seed": seed},
        inputs=[PREPARE, FEATURES, Job("qgen", seed=seed), Job("dialogues", job.method, seed)],
        pluggable=[params.qgen],
        threads=params.qgen.threads,
        epochs=fine_tuning.epochs,
    )


def _dialogues(name: str, seed: int, params: Params) -> Recipe:
    """Return the recipe for the dialogues of `start_from`: those in a file, or those that a questioner plays.

    The questioner plays as in training, with no `decoding`, because QGen could not imitate a stop that the
    Guesser decides.
    """
    settings: dict[str, Any] = {"fine_tune.games": params.methods[name].fine_tuning.games}
    teacher = params.teacher_of(name)
    if teacher is None:
        file = UsersFiles("dialogues", params.start_files[name])
        return Recipe(settings | {"is file": True}, [PREPARE], users_files=[file], in_main_process=True)

    questioner = params.questioners[teacher]
    settings["questioner"] = _without(questioner, "detections")
    settings["game"] = replace(params.game, decoding=DecodingSettings())
    settings["seed"] = seed
    if questioner.is_planner:
        settings["questioner"] = _without(questioner, "detections", "decoding", "other_oracle")
    helpers = [job for job in starting_jobs(params, name, seed) if job.kind not in ("dialogues", "start")]
    return _questioner_playing(questioner, settings, seed, params, further_inputs=helpers, threads=1)


# The jobs that score and export


def _scoring_settings(name: str, seed: int, params: Params) -> dict[str, Any]:
    """Return the settings that every scoring job reads.

    The method's name is among them, because the job writes it into score.json. So is the number of threads,
    which can change the rounding, and with it a close guess.
    """
    return {
        "name": name,
        "seed": seed,
        "rl.threads": params.rl.threads,
        "game": params.game,
        "evaluate": params.evaluate,
    }


def _qgen_scoring(name: str, seed: int, params: Params) -> Recipe:
    """Return the recipe for scoring an RL run, or the pretrained agent if `name` is "supervised".

    The method's other settings count through the run, which is an input. OTHER_ORACLE is a second Oracle,
    with which the test games are played again.
    """
    settings = _scoring_settings(name, seed, params)
    method = params.methods.get(name)
    if method:
        settings["decoding"] = method.decoding
        players = [Job("rl", name, seed)]
        guesser = params.guesser.of_kind(method.guesser)
    else:
        settings["decoding"] = None
        players = [Job(model, seed=seed) for model in ("oracle", "qgen", "guesser")]
        guesser = params.guesser
    return Recipe(
        settings,
        inputs=[PREPARE, FEATURES, OBJECTS, OTHER_ORACLE, *players],
        pluggable=[params.oracle, params.qgen, guesser],
        threads=params.rl.threads,
    )


def _questioner_scoring(name: str, seed: int, params: Params) -> Recipe:
    """Return the recipe for scoring an entry of `questioners`."""
    questioner = params.questioners[name]
    settings = _scoring_settings(name, seed, params)
    # `detections` is omitted because its only effect is whether DETECT is among the inputs below.
    settings["questioner"] = _without(questioner, "detections")
    inputs = [Job("learn", name, seed)]
    if questioner.meets_other_oracle:
        inputs.append(OTHER_ORACLE)
    if params.is_given_detections(name):
        inputs.append(DETECT)
    return _questioner_playing(
        questioner, settings, seed, params, further_inputs=inputs, threads=params.rl.threads
    )


def _questioner_playing(
    questioner: QuestionerSettings,
    settings: dict[str, Any],
    seed: int,
    params: Params,
    *,
    further_inputs: list[Job],
    threads: int | None,
) -> Recipe:
    """Return the recipe of a job in which an entry of `questioners` plays games."""
    inputs = [DOWNLOAD, PREPARE, OBJECTS, Job("oracle", seed=seed), *further_inputs]
    pluggable: list[Pluggable] = [questioner, params.oracle]
    if not questioner.is_planner:  # a planner guesses for itself, but a user's function needs the Guesser
        inputs.append(Job("guesser", seed=seed))
        pluggable.append(params.guesser)
    pictures = _users_files(params, "pictures")
    return Recipe(settings, inputs=inputs, pluggable=pluggable, users_files=pictures, threads=threads)


def _agent(params: Params) -> Recipe:
    """Return the recipe for exporting the best run of `params.method`, which may also name a questioner."""
    name = params.method
    method = params.methods.get(name)  # None for a questioner
    questioner = params.questioners.get(name)
    is_given_detections = not method and params.is_given_detections(name)
    settings = {
        "name": name,
        "seeds": params.seeds,
        "method": method and _without(method, "description"),
        "questioner": questioner and _without(questioner, "description"),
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
        inputs += [training_job(params, name, seed), scoring_job(params, name, seed)]
    pluggable: list[Pluggable] = [params.oracle]
    if method:
        pluggable += [params.qgen, params.guesser.of_kind(method.guesser)]
    return Recipe(settings, inputs=inputs, pluggable=pluggable, in_main_process=True)


_RECIPES_WITHOUT_SEED: dict[str, Callable[[Params], Recipe]] = {
    "download": _download,
    "prepare": _prepare,
    "backbone": _backbone,
    "detector": _detector_download,
    "features": _features,
    "objects": _objects,
    "detect": _detections,
    "agent": _agent,
}
