"""The jobs of a project: what each is called, which stage and script make it, and where its result lies.

A *job* is one piece of work, such as training one model with one seed. A DVC *stage* makes a group of jobs,
such as one method's runs with all the seeds. The kinds of job are:

    download, prepare        get the raw files, and turn them into tables of games and a vocabulary
    backbone, detector       fetch the weights of the image network and of the object detector
    features, objects        compute the image features of whole pictures and of each object's crop
    detect                   find the objects in the validation and test pictures
    oracle, qgen, guesser    pretrain the model that answers, asks or guesses, once for each seed
    belief                   pretrain a second kind of Guesser, which keeps a probability for each object
    other_oracle             pretrain one more Oracle, which no agent trains with, for scoring
    supervised               score one seed's pretrained QGen and Guesser, before any RL
    rl, score                train an entry of `methods` in params.yaml with one seed, and score that run
    learn, questioner        the same for an entry of `questioners`, a player that asks without QGen
    dialogues, start         for a method with `start_from`: gather the dialogues, and fine-tune QGen on them
    start_planner            train the planner that is to play those dialogues
    start_detect             find the objects in the training pictures, for a questioner that is given them
    agent                    export the best run of the chosen method

recipes.py says what each job is made from.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.settings import SUPERVISED, rl_settings_of, temperatures
from guesswhat.storage.hashing import ORIGIN
from guesswhat.storage.results import played_path

# The models that each seed pretrains. QGen is started first, since it takes longest.
MODELS = ("qgen", "guesser", "belief", "oracle")
# A job of the kind K is normally done by stages/K.py. These kinds use another script.
_SCRIPTS = {
    "belief": "guesser",
    "other_oracle": "oracle",
    SUPERVISED: "score",
    "start_planner": "learn",
    "start_detect": "detect",
}
# The kinds of job that prepare a method's `start_from`. Each method has its own, so that its DVC stage needs
# no other row's stage. Jobs with equal settings still have one key, and so are done only once.
STARTING_KINDS = ("start_planner", "start_detect", "dialogues", "start")
# A job of the kind K normally belongs to the DVC stage K. These kinds belong to another stage.
_STAGES = {
    "detector": "backbone",
    "objects": "features",
    "belief": "guesser",
    "other_oracle": "oracle",
    "score": "rl",
    "learn": "questioner",
} | dict.fromkeys(STARTING_KINDS, "rl")
# The output of each kind of job that a project has only once, whatever its seeds.
_OUTPUTS = {
    "download": paths.ACQUIRED,
    "prepare": paths.GAMES,
    "backbone": paths.BACKBONE.parent,
    "detector": paths.DETECTOR,
    "features": paths.FEATURES,
    "objects": paths.OBJECTS,
    "detect": paths.DETECTIONS,
    "other_oracle": paths.OTHER_ORACLE,
    "agent": paths.AGENT,
}


class Job(NamedTuple):
    """Identifies one piece of work, such as `Job("rl", "dynamic", 0)` or `Job("prepare")`."""

    kind: str
    method: str = ""  # the entry of `methods` or `questioners`, for the kinds that belong to an entry
    seed: int | None = None  # None for the jobs that all the seeds share

    @property
    def name(self) -> str:
        """The job's name in the log and for `guesswhat run`, such as `rl@dynamic-0`."""
        method_and_seed = "-".join(self._parts[1:])
        return f"{self.kind}@{method_and_seed}" if method_and_seed else self.kind

    @property
    def stage(self) -> str:
        """The DVC stage that makes the job, such as `rl@dynamic`."""
        stage = _STAGES.get(self.kind, self.kind)
        return f"{stage}@{self.method}" if self.method else stage

    @property
    def script(self) -> str:
        """The module of `stages/` whose function `work` does the job."""
        return _SCRIPTS.get(self.kind, self.kind)

    @property
    def is_pretraining(self) -> bool:
        return self.script in MODELS  # by script, so that the kind `other_oracle` counts too

    @property
    def is_scoring(self) -> bool:
        return self.script in ("score", "questioner")

    @property
    def is_on_pictures(self) -> bool:
        """Whether the job runs a network on the pictures."""
        return self.script in ("features", "objects", "detect")

    @property
    def output(self) -> Path:
        """The file or folder from which users and other jobs read the result."""
        if self.seed is None:
            return _OUTPUTS[self.kind]
        if self.is_pretraining:
            return paths.models_folder(self.seed) / self.kind
        if self.is_scoring:
            return paths.score_folder(self.method or SUPERVISED, self.seed)
        if self.kind in STARTING_KINDS:
            return paths.RUNS / self.method / self.kind / str(self.seed)
        return paths.run_folder(self.method, self.seed)

    @property
    def tracked_output(self) -> Path:
        """The path at which the job's stage hands the result to DVC.

        It differs from `output` only for pretrained models. Two DVC stages cannot share an output folder such
        as data/models/0, so each kind of model has a folder in data/pretrained, and the stage `models`
        gathers them.
        """
        if self.is_pretraining:
            return paths.PRETRAINED / "/".join(self._parts)
        return self.output

    @property
    def played(self) -> Path:
        """The file in data/evaluation/played with the test games that a scoring job has played."""
        assert self.seed is not None
        return played_path(paths.EVALUATION, self.method or SUPERVISED, self.seed)

    @property
    def timing(self) -> Path:
        """The file that says how long the job took, such as data/timings/rl/dynamic/0.json."""
        if self.kind in STARTING_KINDS:  # within a folder that the method's DVC stage tracks
            return paths.TIMINGS / "rl" / self.method / self.kind / f"{self.seed}.json"
        return paths.TIMINGS / f"{'/'.join(self._parts)}.json"

    @property
    def holds_origin(self) -> bool:
        """Whether the *origin*, the record of what the result was made from, lies inside the output folder.

        It does for models, runs and scores. The other jobs' origins lie in data/origins.
        """
        return self.is_pretraining or self.seed is not None

    def origin_file(self, output: Path) -> Path:
        """Return the file that records what the result at `output` was made from."""
        if self.holds_origin:
            return output / ORIGIN
        return paths.ORIGINS / f"{self.kind}.json"

    @property
    def _parts(self) -> list[str]:
        """The kind, followed by the method and the seed if the job has them."""
        parts = [self.kind]
        if self.method:
            parts.append(self.method)
        if self.seed is not None:
            parts.append(str(self.seed))
        return parts


DOWNLOAD = Job("download")
PREPARE = Job("prepare")
BACKBONE = Job("backbone")
DETECTOR = Job("detector")
FEATURES = Job("features")
OBJECTS = Job("objects")
DETECT = Job("detect")
OTHER_ORACLE = Job("other_oracle")
AGENT = Job("agent")


def training_job(params: Params, name: str, seed: int) -> Job:
    """Return the job that trains this entry of `methods` or `questioners`."""
    kind = "learn" if name in params.questioners else "rl"
    return Job(kind, name, seed)


def starting_jobs(params: Params, method: str, seed: int) -> list[Job]:
    """Return the jobs that prepare this method's `start_from`. Each comes after those that it needs."""
    if not params.methods[method].start_from:
        return []
    kinds = []
    teacher = params.teacher_of(method)
    if teacher and params.questioners[teacher].is_planner:
        kinds.append("start_planner")
    if teacher and params.is_given_detections(teacher):
        kinds.append("start_detect")
    return [Job(kind, method, seed) for kind in (*kinds, "dialogues", "start")]


def scoring_job(params: Params, name: str, seed: int) -> Job:
    """Return the job that scores the supervised agent, or this entry of `methods` or `questioners`."""
    if name == SUPERVISED:
        return Job(SUPERVISED, seed=seed)
    kind = "questioner" if name in params.questioners else "score"
    return Job(kind, name, seed)


def pretraining_jobs(params: Params) -> list[Job]:
    """Return all the jobs that pretrain a model: those of each seed, and then the second Oracle's."""
    jobs = [Job(model, seed=seed) for seed in params.seeds for model in MODELS]
    return [*jobs, OTHER_ORACLE]


def scoring_jobs(params: Params) -> list[Job]:
    """Return all the scoring jobs, in the order of the report's rows."""
    rows = [SUPERVISED, *params.methods, *params.questioners]
    return [scoring_job(params, name, seed) for name in rows for seed in params.seeds]


def all_jobs(params: Params) -> list[Job]:
    """Return all of the project's jobs, in the order in which to start them."""
    data_jobs = [DOWNLOAD, PREPARE, BACKBONE, DETECTOR, FEATURES, OBJECTS]
    return [*data_jobs, *pretraining_jobs(params), DETECT, *_trainings(params), *scoring_jobs(params), AGENT]


def jobs_in_workspace() -> Iterator[Job]:
    """Yield every job that has left a result under data/, whether or not params.yaml still asks for it.

    Each finished job leaves a file at `Job.timing`, so this reads the jobs back from those paths.
    """
    for file in paths.TIMINGS.rglob("*.json"):
        # The path is KIND.json, KIND/SEED.json, KIND/METHOD/SEED.json or rl/METHOD/KIND/SEED.json. Any other
        # file is ignored.
        kind, *method_and_seed = file.relative_to(paths.TIMINGS).with_suffix("").parts
        if not method_and_seed:
            if kind in _OUTPUTS:
                yield Job(kind)
        elif method_and_seed[-1].isdigit():
            if len(method_and_seed) == 3:
                kind = method_and_seed.pop(1)
            method = "".join(method_and_seed[:-1])  # empty for a job such as oracle@0
            yield Job(kind, method, int(method_and_seed[-1]))


def _trainings(params: Params) -> list[Job]:
    """Return the jobs that train the questioners and the methods, in the order in which to start them.

    They go seed by seed, so that a drift in the machine's speed affects the times of all methods alike.
    Within a seed the slowest method starts first, so that parallel jobs end at about the same time.
    """
    longest_first = sorted(params.methods, key=lambda name: _relative_length(params, name), reverse=True)
    jobs = []
    for seed in params.seeds:
        jobs += [training_job(params, name, seed) for name in params.questioners]
        for name in longest_first:
            jobs += starting_jobs(params, name, seed)
        jobs += [training_job(params, name, seed) for name in longest_first]
    return jobs


def _relative_length(params: Params, name: str) -> float:
    """Return a rough measure of how long a run of this method takes, in proportion to its batches."""
    method = params.methods[name]
    rl = rl_settings_of(method, params.rl)
    # Each game is played `method.plays` times at each temperature. A user's own schedule lists none.
    temperatures_per_game = len(temperatures(method)) or 1
    return rl.epochs * method.plays * temperatures_per_game / rl.batch_size
