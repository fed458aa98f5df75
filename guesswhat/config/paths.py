"""Where a project keeps its files. The paths are relative to the project's folder.

DVC cannot read Python, so dvc.yaml names the outputs too, and a test checks that the two agree.
A *stage* is a step of dvc.yaml, and a *job* is one piece of its work, such as one model for one seed.
"""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]  # the installed library
# The folder with the params.yaml, dvc.yaml and stages/ that `guesswhat init` copies into a new project. In a
# wheel that is guesswhat/project, and in an editable install it is the root of our repository.
PROJECT_TEMPLATE = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent

PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
LOCK = Path("dvc.lock")

# What the first two stages, `check` and `inputs`, write.
CHECKED = Path("data/checked.txt")  # every later stage depends on it, and so waits for the check
# The user's own data lies at a path that params.yaml names, and which dvc.yaml therefore cannot list. If
# there is such data, `check` creates this empty file, and `inputs` deletes it. Both stages depend on its
# folder, and DVC records that folder as each stage leaves it. So each stage next finds the folder changed by
# the other, and runs every time. That lets `inputs` look for changes in the data.
RERUN_TRIGGER = Path("stages/watch/token")
INPUTS = Path("data/inputs")  # for each stage, a hash of the user's data and plug-ins that it depends on

# The data, and what is computed from its pictures.
ACQUIRED = Path("data/acquired")  # the raw games, or a note of where they are
GAMES = Path("data/games")  # the prepared games
VOCABULARY = GAMES / "vocabulary.json"
SUMMARY = GAMES / "summary.json"
BACKBONE = Path("data/backbone/weights.safetensors")  # the network that computes the image features
FEATURES = Path("data/features.safetensors")
OBJECTS = Path("data/objects")  # the image features of each object's crop
DETECTOR = Path("data/detector")  # the pretrained object detector
DETECTIONS = Path("data/detections.json")  # the objects that the detector finds in each picture

# The models, and their scores.
PRETRAINED = Path("data/pretrained")  # the pretrained models as their stages write them, in MODEL/SEED
MODELS = Path("data/models")  # the same models as users load them, in SEED/MODEL
OTHER_ORACLE = MODELS / "other_oracle"  # a second model that answers questions, used only for scoring
RUNS = Path("data/runs")  # the results of RL
DIALOGUES_FILE = "dialogues.parquet"  # in the output of the job `dialogues`, which lies in RUNS
EVALUATION = Path("data/evaluation")
AGENT = Path("data/agent")  # the trained agent that params.yaml's `method` selects, ready to be shared
TIMINGS = Path("data/timings")  # how long each job took
# An *origin* records the settings, code and inputs that a result was made from. Models and scores have it
# in their own folder. The other results, such as the games and the image features, have it here.
ORIGINS = Path("data/origins")

# What people read.
REPORTS = Path("reports")
METRICS = REPORTS / "metrics.json"
REPORT_ORIGIN = REPORTS / "origin.json"  # what the report was made from
# The folders inside REPORTS. `private` has the pages that show photos which may not be published.
REPORT_FOLDERS = ("curves", "plots", "private", "samples", "tables")

# Working files, which DVC does not track.
STORE = Path("data/store")  # the results of all finished jobs, for reuse
LIVE = Path("data/live")  # the curves of running jobs, for TensorBoard
LAUNCH = Path("data/launch")  # the lock and the logs of `guesswhat run`
HASHES = Path("data/hashes.json")  # a cache of the hashes of the user's files
ERRORS = Path("data/faults.txt")  # the whole of an error message that was too long to print
# Only release 0.1 wrote this folder, and `guesswhat update` deletes it. So it marks that release's projects.
RELEASE_0_1_MARKER = Path("data/plugins")

# The pipeline deletes what these hold, whoever put it there, so no setting may point into one of them.
_OUTPUTS = (
    INPUTS,
    CHECKED,
    ACQUIRED,
    GAMES,
    FEATURES,
    MODELS,
    RUNS,
    EVALUATION,
    AGENT,
    TIMINGS,
    ORIGINS,
    BACKBONE.parent,
    DETECTOR,
    OBJECTS,
    DETECTIONS,
    PRETRAINED,
    STORE,
    *(REPORTS / name for name in REPORT_FOLDERS),
)


def models_folder(seed: int) -> Path:
    """Return the folder of one seed's pretrained models."""
    return MODELS / str(seed)


def run_folder(method: str, seed: int) -> Path:
    """Return the folder of one RL run."""
    return RUNS / method / str(seed)


def score_folder(method: str, seed: int) -> Path:
    """Return the folder with one agent's scores and played games."""
    return EVALUATION / "agents" / method / str(seed)


def path_in_users_project(path: str | Path = ".") -> Path:
    """Return where a path from params.yaml lies in the user's real project. The default is its folder.

    Normally `path` is returned unchanged. But DVC runs a queued experiment in a temporary copy of the
    project, which lies inside the real one and lacks the files that git does not track, such as the user's
    data. DVC then names the real project's folder in the environment variable DVC_ROOT.
    """
    project_root = Path(os.environ.get("DVC_ROOT", ".")).resolve()
    is_in_copy = project_root in Path.cwd().parents
    return project_root / path if is_in_copy else Path(path)


def output_containing(path: Path, project: Path = Path()) -> Path | None:
    """Return the output of the pipeline that is or contains this path, or None if there is none."""
    # Either path may lead through a symbolic link, so each is compared both as written and as resolved.
    spellings = _spellings(path)
    for output in _OUTPUTS:
        for output_spelling in _spellings(project / output):
            if any(spelling.is_relative_to(output_spelling) for spelling in spellings):
                return output
    return None


def _spellings(path: Path) -> tuple[Path, Path]:
    """Return the absolute path twice: with its symbolic links as they are, and with them followed."""
    as_written = Path(os.path.abspath(path))  # noqa: PTH100 - pathlib cannot drop `..` and keep the links
    return as_written, path.resolve()
