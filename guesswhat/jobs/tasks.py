"""The stages of dvc.yaml, and what each is made from. A test holds this against what DVC records."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.settings import SUPERVISED, settings_of, temperatures
from guesswhat.storage.origin import OF_REPORT, ORIGIN
from guesswhat.storage.results import played_path

MODELS = "qgen", "guesser", "belief", "oracle"  # QGen is started first, since it takes longest
_SCRIPTS = {"belief": "guesser", "other_oracle": "oracle", SUPERVISED: "score"}
_SINGLE = {
    "download": paths.ACQUIRED,
    "prepare": paths.GAMES,
    "features": paths.FEATURES,
    "objects": paths.OBJECTS,
    "detect": paths.DETECTIONS,
    "other_oracle": paths.OTHER_ORACLE,
    "evaluate": paths.EVALUATION / "scores.json",
    "backbone": paths.BACKBONE.parent,
    "agent": paths.AGENT,
}
_NETWORK = ["features.backbone", "features.weights", "features.layer"]
_ENCODING = [*_NETWORK, "features.normalize", "features.half"]
_FEATURES = [*_ENCODING, "features.fit", "features.detector"]


class Task(NamedTuple):
    """One stage, for one method and seed if it has them."""

    stage: str
    method: str = ""
    seed: int | None = None

    @property
    def name(self) -> str:
        """DVC's name for it."""
        own = "-".join(str(part) for part in self[1:] if part not in ("", None))
        return f"{self.stage}@{own}" if own else self.stage

    @property
    def slug(self) -> str:
        return self.name.replace("@", "-")

    @property
    def script(self) -> str:
        return _SCRIPTS.get(self.stage, self.stage)

    @property
    def is_scoring(self) -> bool:
        return self.script in ("score", "questioner")

    @property
    def outputs(self) -> list[Path]:
        """Those that other stages read."""
        if self.seed is None:
            return [_SINGLE[self.stage]] if self.stage in _SINGLE else []
        if self.stage in MODELS:
            return [paths.models(self.seed) / self.stage]
        if self.stage in ("rl", "learn"):
            return [paths.run(self.method, self.seed)]
        agent = self.method or SUPERVISED, self.seed
        return [paths.score(*agent), played_path(paths.EVALUATION, *agent)]

    @property
    def origin(self) -> Path:
        """The data's origins lie apart, so that the same games from other settings retrain nothing."""
        if self in (DOWNLOAD, PREPARE, *ON_PICTURES, EVALUATE, PAGES, AGENT):
            return paths.ORIGINS / f"{self.stage}.json"
        return self.outputs[0] / ORIGIN if self.outputs else OF_REPORT

    @property
    def timing(self) -> Path:
        return paths.TIMINGS / f"{self.slug}.json"


DOWNLOAD, PREPARE, FEATURES, OTHER_ORACLE = map(Task, ("download", "prepare", "features", "other_oracle"))
OBJECTS, DETECT, EVALUATE = map(Task, ("objects", "detect", "evaluate"))
PAGES, REPORT, BACKBONE, AGENT = map(Task, ("pages", "report", "backbone", "agent"))
ON_PICTURES = FEATURES, OBJECTS, DETECT


def scoring(method: str, seed: int) -> Task:
    return Task(SUPERVISED, seed=seed) if method == SUPERVISED else Task("score", method, seed)


def scorings(params: Params) -> list[Task]:
    """In the order of the report's rows."""
    agents = [scoring(method, seed) for method in (SUPERVISED, *params.methods) for seed in params.seeds]
    return agents + [Task("questioner", name, seed) for name in params.questioners for seed in params.seeds]


def all_tasks(params: Params) -> Iterator[Task]:
    """In the order to start them in: seed by seed, so that a machine's drift hits all methods alike."""

    def length(name: str) -> float:
        method, rl = params.methods[name], settings_of(params.methods[name], params.rl)
        return rl.epochs * method.plays * (len(temperatures(method)) or 1) / rl.batch_size

    longest_first = sorted(params.methods, key=length, reverse=True)
    yield from (DOWNLOAD, PREPARE, FEATURES, OBJECTS)
    for seed in params.seeds:
        yield from (Task(model, seed=seed) for model in MODELS)
    yield from (OTHER_ORACLE, DETECT)
    for seed in params.seeds:
        yield from (Task("learn", name, seed) for name in params.questioners)
        yield from (Task("rl", method, seed) for method in longest_first)
    yield from (*scorings(params), EVALUATE, PAGES, REPORT, BACKBONE, AGENT)


def epochs_of(task: Task, params: Params) -> int:
    """Return the most epochs that it trains for, or 0 if it has none to count."""
    if task.stage == "rl":
        return settings_of(params.methods[task.method], params.rl).epochs
    return params.pretraining(task.stage, task.seed).epochs if task.script in MODELS else 0


class Needs(NamedTuple):
    settings: list[str]  # keys of params.yaml
    upstream: list[Task]
    plugins: list[str] = []  # noqa: RUF012  # files of data/plugins
    watched: list[str] = []  # noqa: RUF012  # files of data/inputs


def needs(task: Task, params: Params) -> Needs:
    stage, method, seed = task
    games, playing = [PREPARE, FEATURES, OBJECTS], ["game", "evaluate", "rl.threads"]
    questioners = [f"questioners.{name}" for name in params.questioners]

    def models(*names: str) -> list[Task]:
        return [Task(name, seed=seed) for name in names]

    match stage:
        case "download":
            keys = [f"data.{key}" for key in ("source", "path", "max_games", "scenes", "seed")]
            return Needs([*keys, "download", "features.backbone"], [], watched=["games", "pictures"])
        case "prepare":
            keys = [f"data.{key}" for key in ("max_games", "games_per_picture", "seed", "min_word_count")]
            keys += ["data.colours", "data.ordinals"]
            return Needs(keys, [DOWNLOAD], watched=["pictures"])
        case "features":
            return Needs(_FEATURES, [DOWNLOAD, PREPARE], watched=["pictures", "weights"])
        case "objects":
            return Needs(
                [*_ENCODING, "features.objects"], [DOWNLOAD, PREPARE], watched=["pictures", "weights"]
            )
        case "detect":
            return Needs(["features.detector"], [DOWNLOAD, PREPARE], watched=["pictures"])
        case "oracle" | "other_oracle":
            return Needs(["oracle"], [PREPARE, OBJECTS], ["oracle"])
        case "guesser" | "belief":
            return Needs(["guesser"], [PREPARE, OBJECTS], ["guesser"] * (stage == "guesser"))
        case "qgen":
            return Needs(["qgen"], [PREPARE, FEATURES], ["qgen"])
        case "rl":
            return Needs([f"methods.{method}", "game", "rl"], games + models(*MODELS), [f"rl-{method}"])
        case "score":
            upstream = [*games, OTHER_ORACLE, Task("rl", method, seed)]
            return Needs([f"methods.{method}", *playing], upstream, [f"rl-{method}"])
        case "supervised":
            own = ["oracle", "guesser", "qgen"]
            return Needs(playing, [*games, OTHER_ORACLE, *models(*own)], own)
        case "learn":
            return Needs([f"questioners.{method}.ask"], [PREPARE, *models("oracle", "belief")])
        case "questioner":
            upstream = [DOWNLOAD, PREPARE, OBJECTS, DETECT, OTHER_ORACLE, *models("oracle", "guesser")]
            upstream.append(Task("learn", method, seed))
            return Needs([f"questioners.{method}", *playing], upstream, [f"rl-{method}"], ["pictures"])
        case "evaluate":
            return Needs(["methods", "seeds", "evaluate", *questioners], scorings(params))
        case "backbone":
            return Needs(_NETWORK, [], watched=["weights"])
        case "agent":
            stages = ["learn", "questioner"] if params.method in params.questioners else ["rl", "score"]
            runs = [Task(each, params.method, seed) for each in stages for seed in params.seeds]
            keys = ["method", "seeds", "data", "features.detector", "game", "evaluate"]
            return Needs(keys, [*games, BACKBONE, *runs], [f"rl-{params.method}"])
    keys = ["method"] * (task == REPORT) + ["seeds", "methods", "data", *_FEATURES, "features.objects"]
    keys += ["oracle", "guesser", "qgen", "game", "rl"]
    runs = [each for each in all_tasks(params) if each.stage == "rl"]
    plugins = [f"rl-{name}" for name in (*params.methods, *params.questioners)]
    return Needs(
        [*keys, "evaluate", "report", *questioners],
        [DOWNLOAD, PREPARE, DETECT, *runs, EVALUATE] + [PAGES] * (task == REPORT),
        plugins,
        ["pictures"],
    )


def upstream_of(tasks: list[Task], params: Params) -> list[Task]:
    """Return these tasks and all that lead to them, each after those that it needs."""
    found: dict[Task, None] = {}

    def visit(task: Task) -> None:
        if task not in found:
            for other in needs(task, params).upstream:
                visit(other)
            found[task] = None

    for task in tasks:
        visit(task)
    return list(found)
