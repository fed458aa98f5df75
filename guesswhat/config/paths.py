"""Where a project keeps its files. DVC cannot read Python, so dvc.yaml names the outputs too."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# What `guesswhat init` copies. A wheel carries these files, and an editable install has them in the checkout.
SHIPPED = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent

PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
LOCK = Path("dvc.lock")
TOKEN = Path("stages/watch/token")
INPUTS = Path("data/inputs")
CHECKED = Path("data/checked.txt")
ACQUIRED = Path("data/acquired")
GAMES = Path("data/games")
VOCABULARY = GAMES / "vocabulary.json"
SUMMARY = GAMES / "summary.json"
FEATURES = Path("data/features.safetensors")
BACKBONE = Path("data/backbone/weights.safetensors")
DETECTOR = Path("data/detector")
OBJECTS = Path("data/objects")
DETECTIONS = Path("data/detections.json")
PRETRAINED = Path("data/pretrained")
MODELS = Path("data/models")
OTHER_ORACLE = MODELS / "other_oracle"
RUNS = Path("data/runs")
EVALUATION = Path("data/evaluation")
AGENT = Path("data/agent")
TIMINGS = Path("data/timings")
ORIGINS = Path("data/origins")
REPORTS = Path("reports")
METRICS = REPORTS / "metrics.json"
REPORT_ORIGIN = REPORTS / "origin.json"
REPORT_FOLDERS = "curves", "plots", "private", "samples", "tables"  # inside REPORTS
# These are not outputs.
STORE = Path("data/store")
LIVE = Path("data/live")
LAUNCH = Path("data/launch")
HASHES = Path("data/hashes.json")
FAULTS = Path("data/faults.txt")
OF_RELEASE_0_1 = Path(
    "data/plugins"
)  # only that release wrote this folder, and `guesswhat update` deletes it

OURS = (
    *(INPUTS, CHECKED, ACQUIRED, GAMES, FEATURES, MODELS, RUNS, EVALUATION, AGENT, TIMINGS, ORIGINS),
    *(BACKBONE.parent, DETECTOR, OBJECTS, DETECTIONS, PRETRAINED, STORE),
    *(REPORTS / name for name in REPORT_FOLDERS),
)
"""A stage writes each of these anew whenever it runs, so none can hold a file of the user's."""


def models(seed: int) -> Path:
    return MODELS / str(seed)


def run(method: str, seed: int) -> Path:
    return RUNS / method / str(seed)


def score(method: str, seed: int) -> Path:
    return EVALUATION / "agents" / method / str(seed)


def at_home(path: str | Path = ".") -> Path:
    """Return the path as it is in the user's own project. A queued experiment runs in a copy."""
    home = Path(os.environ.get("DVC_ROOT", ".")).resolve()
    return home / path if home in Path.cwd().parents else Path(path)


def output_around(path: Path, project: Path = Path()) -> Path | None:
    """Return the output that is or holds this path, if there is one, whatever links lead there."""
    ways = Path(os.path.abspath(path)), path.resolve()  # noqa: PTH100
    for output in OURS:
        own = Path(os.path.abspath(project / output)), (project / output).resolve()  # noqa: PTH100
        if any(way.is_relative_to(each) for way in ways for each in own):
            return output
    return None
