"""Where a project keeps its files. DVC cannot read Python, so dvc.yaml names the outputs too."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
LOCK = Path("dvc.lock")
TOKEN = Path("stages/watch/token")
INPUTS = Path("data/inputs")
CHECKED = Path("data/checked.txt")
PLUGINS = Path("data/plugins")
ACQUIRED = Path("data/acquired")
GAMES = Path("data/games")
VOCABULARY = GAMES / "vocabulary.json"
SUMMARY = GAMES / "summary.json"
FEATURES = Path("data/features.safetensors")
BACKBONE = Path("data/backbone/weights.safetensors")
OBJECTS = Path("data/objects")
DETECTIONS = Path("data/detections.json")
MODELS = Path("data/models")
OTHER_ORACLE = MODELS / "other_oracle"
RUNS = Path("data/runs")
EVALUATION = Path("data/evaluation")
AGENT = Path("data/agent")
TIMINGS = Path("data/timings")
ORIGINS = Path("data/origins")
REPORTS = Path("reports")
REPORT_FOLDERS = "curves", "plots", "private", "samples", "tables"  # inside REPORTS
# These are not outputs.
PROGRESS = Path("data/progress")
LIVE = Path("data/live")
LAUNCH = Path("data/launch")
TUNE = Path("data/tune")
HASHES = Path("data/hashes.json")
FAULTS = Path("data/faults.txt")

OURS = (
    *(INPUTS, CHECKED, PLUGINS, ACQUIRED, GAMES, FEATURES, MODELS, RUNS, EVALUATION, AGENT, TIMINGS, ORIGINS),
    *(BACKBONE.parent, OBJECTS, DETECTIONS, PROGRESS),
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
