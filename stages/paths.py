"""Where the stages leave their outputs. dvc.yaml declares the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
CHECKED = Path("data/checked.txt")
RAW = Path("data/raw")
GAMES = Path("data/games")
VOCABULARY = GAMES / "vocabulary.json"
SUMMARY = GAMES / "summary.json"
FEATURES = Path("data/features.safetensors")
ORACLE = Path("data/models/oracle")
GUESSER = Path("data/models/guesser")
QGEN = Path("data/models/qgen")
LAUNCHED = Path("data/launched")  # finished runs that wait for their stage; not an output
EVALUATION = Path("data/evaluation")
AGENT = Path("data/agent")
REPORTS = Path("reports")


def run(method: str, seed: int) -> Path:
    return Path("data/runs") / method / str(seed)


def timing(stage: str) -> Path:
    return Path("data/timings") / f"{stage}.json"


def run_timing(method: str, seed: int) -> Path:
    return timing(f"rl-{method}-{seed}")
