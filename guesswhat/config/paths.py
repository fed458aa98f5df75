"""Where a project keeps its files. DVC cannot read Python, so dvc.yaml names the outputs too."""

from pathlib import Path

PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
LOCK = Path("dvc.lock")
TOKEN = Path("stages/watch/token")
INPUTS = Path("data/inputs")
CHECKED = Path("data/checked.txt")
SETTINGS = Path("data/settings")
PLUGINS = Path("data/plugins")
RAW = Path("data/raw")
GAMES = Path("data/games")
VOCABULARY = GAMES / "vocabulary.json"
SUMMARY = GAMES / "summary.json"
FEATURES = Path("data/features.safetensors")
MODELS = Path("data/models")
ORACLE = MODELS / "oracle"
GUESSER = MODELS / "guesser"
BELIEF = MODELS / "belief"
OTHER_ORACLE = MODELS / "other_oracle"
QGEN = MODELS / "qgen"
REPLICATES = Path("data/replicates")
RUNS = Path("data/runs")
EVALUATION = Path("data/evaluation")
AGENT = Path("data/agent")
REPORTS = Path("reports")
# These are not outputs.
PROGRESS = Path("data/progress")
LIVE = Path("data/live")
LAUNCH = Path("data/launch")
HASHES = Path("data/hashes.json")
FAULTS = Path("data/faults.txt")


def run(method: str, seed: int) -> Path:
    return RUNS / method / str(seed)


def replicate(seed: int) -> Path:
    """Where a seed's own pretrained models lie. It is laid out as `MODELS`, which has the first seed's."""
    return REPLICATES / str(seed)


def timing(stage: str) -> Path:
    return Path("data/timings") / f"{stage}.json"


def run_timing(method: str, seed: int) -> Path:
    return timing(f"rl-{method}-{seed}")
