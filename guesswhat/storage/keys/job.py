"""A job is one piece of work, such as one model for one seed. This module names the jobs and their files."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.settings import SUPERVISED, settings_of, temperatures
from guesswhat.storage.hashing import ORIGIN
from guesswhat.storage.results import played_path

MODELS = "qgen", "guesser", "belief", "oracle"  # QGen is started first, since it takes longest
_SCRIPTS = {"belief": "guesser", "other_oracle": "oracle", SUPERVISED: "score"}
# The DVC stage of each kind of job that has no stage of its own name.
_STAGES = {"detector": "backbone", "objects": "features", "belief": "guesser", "other_oracle": "oracle"}
_STAGES |= {"score": "rl", "learn": "questioner"}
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
    kind: str
    method: str = ""
    seed: int | None = None

    @property
    def _parts(self) -> list[str]:
        return [str(part) for part in self if part not in ("", None)]

    @property
    def name(self) -> str:
        """What the log and `guesswhat run` call it, such as `rl@dynamic-0`."""
        kind, *rest = self._parts
        return f"{kind}@{'-'.join(rest)}" if rest else kind

    @property
    def stage(self) -> str:
        """The DVC stage that makes it, such as `rl@dynamic`."""
        stage = _STAGES.get(self.kind, self.kind)
        return f"{stage}@{self.method}" if self.method else stage

    @property
    def script(self) -> str:
        """The module of `stages/` whose function `work` does it."""
        return _SCRIPTS.get(self.kind, self.kind)

    @property
    def is_pretraining(self) -> bool:
        return self.script in MODELS

    @property
    def is_scoring(self) -> bool:
        return self.script in ("score", "questioner")

    @property
    def output(self) -> Path:
        """The file or folder from which its result is read."""
        if self.seed is None:
            return _OUTPUTS[self.kind]
        if self.is_pretraining:
            return paths.models(self.seed) / self.kind
        if self.is_scoring:
            return paths.score(self.method or SUPERVISED, self.seed)
        return paths.run(self.method, self.seed)

    @property
    def tracked_output(self) -> Path:
        """Where its stage hands the result to DVC.

        Two stages cannot share a folder, so each kind of model has its own, and a later stage gathers them.
        """
        return paths.PRETRAINED.joinpath(*self._parts) if self.is_pretraining else self.output

    @property
    def played(self) -> Path:
        """Where the test games of a scoring job are gathered."""
        assert self.seed is not None
        return played_path(paths.EVALUATION, self.method or SUPERVISED, self.seed)

    @property
    def holds_origin(self) -> bool:
        """Whether the record of its origin lies inside its output, and not in data/origins."""
        return self.is_pretraining or self.seed is not None

    def origin_of(self, output: Path) -> Path:
        return output / ORIGIN if self.holds_origin else paths.ORIGINS / f"{self.kind}.json"

    @property
    def timing(self) -> Path:
        return paths.TIMINGS.joinpath(*self._parts).with_suffix(".json")


DOWNLOAD = Job("download")
PREPARE = Job("prepare")
BACKBONE = Job("backbone")
DETECTOR = Job("detector")
FEATURES = Job("features")
OBJECTS = Job("objects")
DETECT = Job("detect")
OTHER_ORACLE = Job("other_oracle")
AGENT = Job("agent")
ON_PICTURES = FEATURES, OBJECTS, DETECT


def training(params: Params, name: str, seed: int) -> Job:
    """Return the job that trains this entry of `methods` or `questioners`."""
    return Job("learn" if name in params.questioners else "rl", name, seed)


def scoring(params: Params, name: str, seed: int) -> Job:
    """Return the job that scores this row of Table 1."""
    if name == SUPERVISED:
        return Job(SUPERVISED, seed=seed)
    return Job("questioner" if name in params.questioners else "score", name, seed)


def scorings(params: Params) -> list[Job]:
    """Return all the scoring jobs, in the order of the report's rows."""
    rows = SUPERVISED, *params.methods, *params.questioners
    return [scoring(params, name, seed) for name in rows for seed in params.seeds]


def all_jobs(params: Params) -> list[Job]:
    """Return the project's jobs in the order to start them in.

    The runs go seed by seed, so that a machine's drift affects the times of all methods alike.
    """

    def length(name: str) -> float:
        method = params.methods[name]
        rl = settings_of(method, params.rl)
        return rl.epochs * method.plays * (len(temperatures(method)) or 1) / rl.batch_size

    longest_first = [*params.questioners, *sorted(params.methods, key=length, reverse=True)]
    jobs = [DOWNLOAD, PREPARE, BACKBONE, DETECTOR, FEATURES, OBJECTS]
    jobs += [Job(model, seed=seed) for seed in params.seeds for model in MODELS]
    jobs += [OTHER_ORACLE, DETECT]
    jobs += [training(params, name, seed) for seed in params.seeds for name in longest_first]
    return [*jobs, *scorings(params), AGENT]


def jobs_in_workspace() -> Iterator[Job]:
    """Yield every job that has left a result here, whether or not params.yaml still asks for it."""
    for file in paths.TIMINGS.rglob("*.json"):
        kind, *rest = file.relative_to(paths.TIMINGS).with_suffix("").parts
        if not rest and kind in _OUTPUTS:
            yield Job(kind)
        elif rest and rest[-1].isdigit():
            yield Job(kind, "".join(rest[:-1]), int(rest[-1]))
